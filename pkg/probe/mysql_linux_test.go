package probe

import (
	"database/sql"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// MariaDB never blocks 127.0.0.1, nor an address whose name it could not look up.
// So this runs in namespaces of its own, with another address and a hosts file.
func TestRealMariaDBBlocksBareConnectsButNeverTheProbe(t *testing.T) {
	if !inOwnProcess(t, ownNamespaces()) {
		return
	}
	in, at, p := install(t, false), netip.MustParseAddrPort("192.0.2.1:3306"), New(Options{})
	addLoopbackAddress(t, at.Addr())
	must(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	must(t, syscall.Mount(in.file("hosts", "127.0.0.1 localhost\n192.0.2.1 prober\n"), "/etc/hosts", "", syscall.MS_BIND, ""))

	small := in.mariaDB()
	// The server listens, and goes on starting up for as long as it waits for this file.
	setup := filepath.Join(in.dir, "setup.sql")
	must(t, syscall.Mkfifo(setup, 0o600))
	cert, key := in.certificate()
	server := in.start("mariadbd" + small + " --user=root --socket=" + in.dir + "/socket --max-connect-errors=3 --plugin-load-add=auth_ed25519" +
		" --ssl-cert=" + cert + " --ssl-key=" + key + " --init-file=" + setup)
	await(t, p, aim(t, "mysql://", at), health.Timeout, "no complete reply")
	in.file("setup.sql", "CREATE USER app IDENTIFIED BY 'a';\nCREATE USER curve IDENTIFIED VIA ed25519 USING PASSWORD('a');\nCREATE USER open;\n")
	check := aim(t, patient+"mysql: {}", at)
	await(t, p, check, health.ProbeSucceeded, "")

	// A pass with a note would be the server turning the host away before the login.
	accepted := func(c *Check, times int) {
		for i := range times {
			if got := p.Probe(t.Context(), c); got.Message != c.PassMessage() {
				t.Fatalf("probe %d: %s", i+1, got.Message)
			}
		}
	}
	accepted(check, 200)
	accepted(aim(t, patient+"mysql: {}\ntls: true", at), 10)
	for _, user := range []string{"app", "curve", "open"} {
		accepted(aim(t, patient+"mysql: {user: "+user+"}", at), 10)
	}
	// An unknown user gets the challenge of an account that is picked by its name.
	for i := range 20 {
		accepted(aim(t, patient+"mysql: {user: stranger"+strconv.Itoa(i)+"}", at), 5)
	}

	withPassword, _ := proberWithSecret("a")
	withPassword.Policy = p.Policy
	for _, user := range []string{"app", "curve"} {
		expectClaim(t, withPassword, aim(t, patient+"mysql: {user: "+user+", "+passwordFrom+"}\nrole: true\n"+unverified, at), health.SoleWriter)
	}

	for _, ports := range [][]uint32{{3306}, {3306, uint32(serveTCP(t, "192.0.2.1:0", func(net.Conn) {}).Port())}} {
		implied, err := Connect(ports...)
		must(t, err)
		bound, err := implied.Bind(Endpoint{Address: at.Addr().String()})
		must(t, err)
		accepted(bound, 10)
	}
	accepted(check, 1)

	eventually(t, "bare connects get the host blocked", func() bool {
		expect(t, p.Probe(t.Context(), aim(t, connectApp, at)), health.ProbeSucceeded, "")
		return strings.Contains(p.Probe(t.Context(), check).Message, "has blocked the prober's host")
	})
	must(t, server.Process.Signal(syscall.SIGTERM))
	await(t, p, check, health.ConnectionRefused, "")
}

// mariaDB makes a data folder, and returns the flags that go with it.
func (in *installation) mariaDB() string {
	small := " --no-defaults --datadir=" + in.dir + "/data --innodb-log-file-size=4M --innodb-buffer-pool-size=8M --innodb-flush-log-at-trx-commit=0 --debug-no-sync"
	in.run("mariadb-install-db" + small + " --skip-test-db --skip-name-resolve --auth-root-authentication-method=normal")
	return small
}

// mysqlAdmin waits for a session as root, and returns what runs SQL in it.
func (in *installation) mysqlAdmin() func(statements string) string {
	db, err := sql.Open("mysql", "root@unix("+in.dir+"/socket)/?multiStatements=true")
	must(in.t, err)
	in.t.Cleanup(func() { _ = db.Close() })
	eventually(in.t, "the server works for root", func() bool {
		_, err := db.Exec("DO 1")
		return err == nil
	})
	return func(statements string) (value string) {
		in.t.Helper()
		if strings.HasPrefix(statements, "SELECT") {
			must(in.t, db.QueryRow(statements).Scan(&value))
			return value
		}
		_, err := db.Exec(statements)
		must(in.t, err)
		return ""
	}
}

func TestRealGaleraIsNotHealthyOutsideItsQuorum(t *testing.T) {
	t.Parallel()
	const provider = "/usr/lib/galera/libgalera_smm.so"
	if _, err := os.Stat(provider); err != nil {
		missing(t, "Debian's galera-4, which .ci/run installs")
	}
	in, at, peers := install(t, false), freePort(t, "127.0.9.11"), freePort(t, "127.0.9.12")
	p, _ := proberWithSecret(secret)
	in.start(fmt.Sprintf("mariadbd%s --user=root --socket=%s/socket --bind-address=%s --port=%d --skip-name-resolve --binlog-format=row --wsrep-on "+
		"--wsrep-provider=%s --wsrep-cluster-address=gcomm:// --wsrep-node-address=%[6]s --wsrep-provider-options=gcache.size=1M;gmcast.listen_addr=tcp://%[6]s",
		in.mariaDB(), in.dir, at.Addr(), at.Port(), provider, peers))
	sql := in.mysqlAdmin()
	sql("CREATE USER 'pilot-status'; CREATE USER monitor IDENTIFIED BY '" + secret + "'")
	open, login := aim(t, patient+"mysql: {port: app}", at), aim(t, patient+"mysql: {port: app, user: monitor, "+passwordFrom+"}\nrole: true", at)
	expect(t, p.Probe(t.Context(), open), health.ProbeSucceeded, "")
	expectClaim(t, p, login, health.OneOfWriters)
	sql("SET GLOBAL read_only = ON")
	expectClaim(t, p, login, health.Following)

	for _, state := range [][2]string{
		{"wsrep_reject_queries = ALL", "wsrep_reject_queries = NONE"},
		{"wsrep_cluster_address = 'gcomm://" + closedPort(t).String() + "?pc.wait_prim=no'", "wsrep_provider_options = 'pc.bootstrap=1'"},
	} {
		sql("SET GLOBAL " + state[0])
		await(t, p, open, health.NotServing, "not ready")
		expect(t, p.Probe(t.Context(), login), health.NotServing, "not ready")
		sql("SET GLOBAL " + state[1])
		await(t, p, open, health.ProbeSucceeded, "")
	}
}

func TestARealMariaDBReplicaSaysWhetherItHasItsPrimarysData(t *testing.T) {
	t.Parallel()
	p, _ := proberWithSecret(secret)
	primary, replica := freePort(t, "127.0.9.18"), freePort(t, "127.0.9.19")
	start := func(in *installation, at netip.AddrPort, flags string) *exec.Cmd {
		return in.start(fmt.Sprintf("mariadbd%s --user=root --socket=%s/socket --bind-address=%s --port=%d --skip-name-resolve", flags, in.dir, at.Addr(), at.Port()))
	}
	source, in := install(t, false), install(t, false)
	start(source, primary, source.mariaDB()+" --server-id=1 --log-bin")
	small := in.mariaDB() + " --server-id=2"
	server := start(in, replica, small+" --read-only")
	source.mysqlAdmin()("CREATE USER follower; GRANT REPLICATION SLAVE ON *.* TO follower")
	sql, check := in.mysqlAdmin(), aim(t, patient+"mysql: {port: app, user: monitor, "+passwordFrom+"}\nrole: true", replica)
	sql("CREATE USER monitor IDENTIFIED BY '" + secret + "'")
	sql(fmt.Sprintf("CHANGE MASTER 'named' TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = 'follower'", primary.Addr(), primary.Port()))
	expectClaim(t, p, check, health.Following) // The account may not ask.
	sql("GRANT SLAVE MONITOR ON *.* TO monitor")
	expectClaim(t, p, check, health.NeverSynced)
	sql("START SLAVE 'named'")
	awaitClaim(t, p, check, health.Following)
	eventually(t, "the replica has the primary's user", func() bool { return sql("SELECT COUNT(*) FROM mysql.user WHERE user = 'follower'") == "1" })
	sql("STOP SLAVE 'named' SQL_THREAD")
	expectClaim(t, p, check, health.NotFollowing)

	// An Aurora reader has innodb_read_only, and not read_only.
	must(t, server.Process.Signal(syscall.SIGTERM))
	_ = server.Wait()
	start(in, replica, small+" --innodb-read-only --skip-slave-start")
	awaitClaim(t, p, check, health.Following)
}

func TestRealMySQLIsNeitherFilledNorLockedByProbes(t *testing.T) {
	t.Parallel()
	in, at := install(t, false), freePort(t, "127.0.9.13")
	p, vault := proberWithSecret(secret)
	program, err := filepath.EvalSymlinks(in.command("mysql-server").Path)
	must(t, err)
	cert, key := in.certificate()
	small := fmt.Sprintf("mysql-server --no-defaults --user=root --basedir=%s --datadir=%s/data --innodb-buffer-pool-size=8M --innodb-redo-log-capacity=32M "+
		"--innodb-doublewrite=0 --innodb-flush-method=nosync --performance-schema=0 --skip-log-bin --ssl-cert=%s --ssl-key=%s",
		filepath.Dir(filepath.Dir(program)), in.dir, cert, key)
	in.run(small + " --initialize-insecure")
	in.start(small + fmt.Sprintf(" --socket=%s/socket --bind-address=%s --port=%d --mysqlx=0 --skip-name-resolve", in.dir, at.Addr(), at.Port()))
	sql := in.mysqlAdmin()
	sql(strings.ReplaceAll("CREATE USER open; CREATE USER monitor IDENTIFIED BY '?'; CREATE USER old IDENTIFIED WITH sha256_password BY '?'; "+
		"CREATE USER app IDENTIFIED BY '?' FAILED_LOGIN_ATTEMPTS 2 PASSWORD_LOCK_TIME 1", "?", secret))
	login := func(user string) string {
		return "mysql: {port: app, user: " + user + ", " + passwordFrom + "}\nrole: true\n"
	}

	sql("FLUSH PRIVILEGES")
	for _, user := range []string{"monitor", "old"} {
		expect(t, p.Probe(t.Context(), aim(t, patient+login(user)+unverified, at)), health.InvalidProbe, "allowCleartext")
		expect(t, p.Probe(t.Context(), aim(t, patient+login(user), at)), health.InvalidProbe, "allowCleartext")
	}
	expect(t, p.Probe(t.Context(), aim(t, patient+login("monitor")+"tls: true", at)), health.InvalidProbe, "the secret was not sent")
	for _, probe := range []string{
		login("monitor, allowCleartext: true"), login("monitor, allowCleartext: true") + unverified,
		login("old, allowCleartext: true"), login("old, allowCleartext: true") + unverified,
	} {
		sql("FLUSH PRIVILEGES") // The next login needs the whole password, and the one after it a hash.
		expectClaim(t, p, aim(t, patient+probe, at), health.SoleWriter)
		expectClaim(t, p, aim(t, patient+probe, at), health.SoleWriter)
	}
	kept, broken := expectKept(t, p, aim(t, patient+login("monitor, allowCleartext: true")+unverified+"keepConnection: true", at), func() string {
		return sql("SELECT MAX(id) FROM information_schema.processlist")
	})
	sql("SET GLOBAL super_read_only = ON")
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.Following)
	sql("SET GLOBAL read_only = OFF; GRANT REPLICATION CLIENT ON *.* TO monitor; SET GLOBAL read_only = ON")
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.NotFollowing)
	sql(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d", closedPort(t).Port()))
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.NeverSynced)

	sql("SET GLOBAL read_only = OFF; INSTALL PLUGIN group_replication SONAME 'group_replication.so'; " +
		"SET GLOBAL group_replication_group_name = 'aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa'")
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.SoleWriter)
	sql("SET GLOBAL group_replication_single_primary_mode = OFF")
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.OneOfWriters)
	sql("GRANT SELECT ON performance_schema.replication_group_members TO monitor") // It shows that the group has not started.
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.SoleWriter)
	sql("UNINSTALL PLUGIN group_replication; SET GLOBAL offline_mode = ON")
	<-broken
	expect(t, kept.Probe(t.Context()), health.NotServing, "offline")
	expect(t, p.Probe(t.Context(), aim(t, patient+"mysql: {port: app, user: open}", at)), health.NotServing, "offline")
	sql("SET GLOBAL offline_mode = OFF")

	// Two refusals in a row would lock the account.
	for _, mistaken := range []struct {
		probe, password string
		reason          health.Reason
	}{{"mysql: {port: app, user: app}", "", health.ProbeSucceeded}, {login("app, allowCleartext: true"), "wrong", health.InvalidProbe}} {
		vault.Store(mistaken.password)
		for range 5 {
			expect(t, p.Probe(t.Context(), aim(t, patient+mistaken.probe, at)), mistaken.reason, "")
		}
		vault.Store(secret)
		expectClaim(t, p, aim(t, patient+login("app, allowCleartext: true"), at), health.SoleWriter)
	}

	sql("INSTALL COMPONENT 'file://component_connection_control'; SET GLOBAL component_connection_control.min_connection_delay = 600000")
	for range 3 { // These are not delayed yet.
		expect(t, p.Probe(t.Context(), aim(t, patient+"mysql: {port: app}", at)), health.ProbeSucceeded, "")
	}
	anonymous := hurried(t, "mysql: {port: app}", at)
	eventually(t, "logins are delayed", func() bool { return strings.Contains(p.Probe(t.Context(), anonymous).Message, "delays") })
	threads := func() int {
		n, err := strconv.Atoi(sql("SELECT COUNT(*) FROM information_schema.processlist"))
		must(t, err)
		return n
	}
	before := threads()
	for range 50 {
		expect(t, p.Probe(t.Context(), anonymous), health.ProbeSucceeded, "delays")
	}
	if after := threads(); after > before+1 {
		t.Errorf("50 attempts took the server from %d threads to %d", before, after)
	}
	expectClaim(t, p, aim(t, patient+login("monitor, allowCleartext: true"), at), health.SoleWriter)
}
