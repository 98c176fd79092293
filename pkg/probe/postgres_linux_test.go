package probe

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"os/exec"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestRealPostgreSQLIsHealthyOnlyWhileItAcceptsConnections(t *testing.T) {
	t.Parallel()
	in, at, p := install(t, true), freePort(t, "127.0.9.1"), New(Options{Policy: loopback()})
	check := aim(t, patient+"postgres: {port: app}", at)
	in.run("initdb --no-sync --no-locale -U trusted data")
	in.file("data/pg_hba.conf", "host all trusted all trust\nhost all rejected all reject\nhost all all all scram-sha-256\n")
	// A standby that takes no queries is starting up until it is promoted.
	in.file("data/standby.signal", "")
	cert, key := in.certificate()
	server := in.start(fmt.Sprintf("postgres -D data -h %s -p %d -k %s -F --hot_standby=off --shared_buffers=1MB -l --ssl_cert_file=%s --ssl_key_file=%s",
		at.Addr(), at.Port(), in.dir, cert, key))
	await(t, p, check, health.NotServing, "starting up")
	expect(t, p.Probe(t.Context(), aim(t, connectApp, at)), health.ProbeSucceeded, "")

	eventually(t, "the standby is promoted", func() bool { return in.command("pg_ctl promote --no-wait -D data").Run() == nil })
	await(t, p, check, health.ProbeSucceeded, "")
	for _, fields := range []string{"", "user: trusted", "user: rejected", "user: trusted, database: absent"} {
		for _, tls := range []string{"false", "true"} {
			expect(t, p.Probe(t.Context(), aim(t, patient+"postgres: {port: app, "+fields+"}\ntls: "+tls, at)), health.ProbeSucceeded, "")
		}
	}

	// An open session keeps a smart shutdown waiting.
	session, err := net.Dial("tcp", at.String())
	must(t, err)
	defer session.Close()
	_, err = io.WriteString(session, "\x00\x00\x00\x28\x00\x03\x00\x00user\x00trusted\x00database\x00postgres\x00\x00")
	must(t, err)
	_, err = session.Read(make([]byte, 1))
	must(t, err)
	must(t, server.Process.Signal(syscall.SIGTERM))
	await(t, p, check, health.NotServing, "shutting down")
	must(t, session.Close())
	await(t, p, check, health.ConnectionRefused, "")
	_ = server.Wait()
}

// postgresAdmin opens a session as the superuser, and returns what runs SQL in it.
func postgresAdmin(t *testing.T, at netip.AddrPort) func(sql string) string {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), "postgres://trusted@"+at.String()+"/postgres?sslmode=disable")
	must(t, err)
	t.Cleanup(func() { _ = conn.Conn().Close() })
	return func(sql string) string {
		t.Helper()
		results, err := conn.Exec(t.Context(), sql).ReadAll()
		must(t, err)
		if rows := results[len(results)-1].Rows; len(rows) > 0 {
			return string(rows[0][0])
		}
		return ""
	}
}

func TestRealPostgreSQLLoginsLocksAndPoolers(t *testing.T) {
	t.Parallel()
	in, at := install(t, true), freePort(t, "127.0.9.5")
	p, vault := proberWithSecret(secret)
	in.run("initdb --no-sync --no-locale -U trusted data")
	in.file("data/pg_hba.conf", "host all trusted all trust\nhost all all all scram-sha-256\n")
	cert, key := in.certificate()
	server := in.start(fmt.Sprintf("postgres -D data -h %s -p %d -k %s -F --shared_buffers=1MB -l --ssl_cert_file=%s --ssl_key_file=%s",
		at.Addr(), at.Port(), in.dir, cert, key))
	anonymous, login := patient+"postgres: {port: app}", patient+"postgres: {port: app, user: monitor, "+passwordFrom+"}\n"
	await(t, p, aim(t, anonymous, at), health.ProbeSucceeded, "")
	sql := postgresAdmin(t, at)
	sql("CREATE USER monitor PASSWORD '" + secret + "'")

	expect(t, p.Probe(t.Context(), aim(t, login, at)), health.ProbeSucceeded, "PostgreSQL login to")
	expectClaim(t, p, aim(t, login+"role: true\n"+unverified, at), health.SoleWriter)
	expectClaim(t, p, aim(t, patient+"postgres: {port: app, user: trusted}\nrole: true", at), health.SoleWriter)
	expect(t, p.Probe(t.Context(), aim(t, login+"tls: {verify: true}", at)), health.TLSError, "")
	expect(t, p.Probe(t.Context(), aim(t, anonymous+"\nrole: true", at)), health.InvalidProbe, "refused the login")
	vault.Store("wrong")
	expect(t, p.Probe(t.Context(), aim(t, login, at)), health.InvalidProbe, "refused the login")
	vault.Store(secret + "\n")
	expect(t, p.Probe(t.Context(), aim(t, login, at)), health.ProbeSucceeded, "")

	kept, broken := expectKept(t, p, aim(t, login+unverified+"role: true\nkeepConnection: true", at), func() string {
		return sql("SELECT max(backend_start) FROM pg_stat_activity WHERE usename = 'monitor'")
	})
	sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'monitor'")
	<-broken
	expect(t, kept.Probe(t.Context()), health.ProbeSucceeded, "")
	vault.Store("rotated")
	expect(t, kept.Probe(t.Context()), health.InvalidProbe, "refused the login")
	vault.Store(secret)

	// A process that waits for a lock does not notice that its client has gone.
	sql("BEGIN; LOCK pg_authid")
	hasty := hurried(t, "postgres: {port: app}", at)
	for range 20 {
		expect(t, p.Probe(t.Context(), hasty), health.Timeout, "")
	}
	eventually(t, "some of the 20 attempts wait on the server, but only a few", func() bool {
		return sql("SELECT count(*) BETWEEN 1 AND 9 FROM pg_locks WHERE NOT granted") == "t"
	})
	sql("COMMIT")
	await(t, p, hasty, health.ProbeSucceeded, "")

	bouncer, pool := freePort(t, "127.0.9.6"), freePort(t, "127.0.9.7")
	in.file("users", `"monitor" "`+secret+`"`+"\n")
	in.start("pgbouncer " + in.file("pgbouncer.ini", fmt.Sprintf("[databases]\npostgres = host=%s port=%d\n[pgbouncer]\n"+
		"listen_addr = %s\nlisten_port = %d\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\nquery_wait_timeout = 1\n",
		at.Addr(), at.Port(), bouncer.Addr(), bouncer.Port())))
	pgpool := in.start("pgpool -n -F " + in.file("pcp.conf", "") + " -f " + in.file("pgpool.conf", fmt.Sprintf("backend_clustering_mode = 'raw'\n"+
		"backend_hostname0 = '%s'\nbackend_port0 = %d\nlisten_addresses = '%s'\nport = %d\npcp_listen_addresses = ''\nnum_init_children = 2\n"+
		"socket_dir = '%[5]s'\npcp_socket_dir = '%[5]s'\nlogdir = '%[5]s'\npid_file_name = '%[5]s/pgpool.pid'\n",
		at.Addr(), at.Port(), pool.Addr(), pool.Port(), in.dir)))
	await(t, p, aim(t, login, bouncer), health.ProbeSucceeded, "")
	await(t, p, aim(t, anonymous, pool), health.ProbeSucceeded, "")
	expect(t, p.Probe(t.Context(), aim(t, login, pool)), health.InvalidProbe, "refused the login")

	must(t, server.Process.Signal(syscall.SIGINT))
	_ = server.Wait()
	await(t, p, aim(t, login, bouncer), health.NotServing, "cannot reach its database")
	expect(t, p.Probe(t.Context(), aim(t, anonymous, bouncer)), health.ProbeSucceeded, "") // Only a login can tell.
	await(t, p, aim(t, anonymous, pool), health.NotServing, "cannot reach its database")
	must(t, pgpool.Process.Signal(syscall.SIGINT)) // SIGKILL would leave its children.
	_ = pgpool.Wait()
}

func TestARealPostgreSQLStandbySaysWhetherItFollows(t *testing.T) {
	t.Parallel()
	in, primary, standby := install(t, true), freePort(t, "127.0.9.16"), freePort(t, "127.0.9.17")
	p, _ := proberWithSecret(secret)
	start := func(data string, at netip.AddrPort) *exec.Cmd {
		server := in.start(fmt.Sprintf("postgres -D %s -h %s -p %d --unix_socket_directories= -F --shared_buffers=1MB", data, at.Addr(), at.Port()))
		await(t, p, aim(t, patient+"postgres: {port: app}", at), health.ProbeSucceeded, "")
		return server
	}
	login := func(user string, at netip.AddrPort) *Check {
		return aim(t, patient+"postgres: {port: app, user: "+user+", "+passwordFrom+"}\nrole: true\nkeepConnection: true", at)
	}
	in.run("initdb --no-sync --no-locale --wal-segsize=1 -U trusted primary")
	in.file("primary/pg_hba.conf", "host all,replication trusted all trust\nhost all all all scram-sha-256\n")
	first := start("primary", primary)
	postgresAdmin(t, primary)("CREATE USER plain PASSWORD '" + secret + "'; CREATE USER monitor PASSWORD '" + secret + "' IN ROLE pg_monitor; " +
		"SET idle_session_timeout = 100")
	in.run(fmt.Sprintf("pg_basebackup --no-sync -R -c fast -h %s -p %d -U trusted -D standby", primary.Addr(), primary.Port()))
	second := start("standby", standby)
	sql, plain := postgresAdmin(t, standby), login("plain", standby)
	awaitClaim(t, p, plain, health.Following)
	awaitClaim(t, p, login("monitor", standby), health.Following)
	sql("SELECT pg_wal_replay_pause()")
	expectClaim(t, p, plain, health.NotFollowing)
	sql("SELECT pg_wal_replay_resume()")
	expectClaim(t, p, plain, health.Following)

	// SIGTERM waits for open sessions, and the probe's own must neither hide it nor hold it up.
	kept := p.Keep(login("plain", primary), func() {})
	defer kept.Close()
	expect(t, kept.Probe(t.Context()), health.ProbeSucceeded, "")
	must(t, first.Process.Signal(syscall.SIGTERM))
	await(t, p, aim(t, patient+"postgres: {port: app}", primary), health.NotServing, "shutting down")
	if got := kept.Probe(t.Context()); got.Outcome != health.Failed {
		t.Fatalf("a kept session gives %+v", got)
	}
	_ = first.Wait()
	awaitClaim(t, p, plain, health.NotFollowing)

	// It takes the grant to tell a lost stream from a standby that only restores from an archive.
	sql("ALTER SYSTEM SET restore_command = 'false'")
	sql("SELECT pg_reload_conf()")
	awaitClaim(t, p, plain, health.Following)
	expectClaim(t, p, login("monitor", standby), health.NotFollowing)

	// A former primary that has written past the failover connects to its successor, and never streams.
	sql("SELECT pg_promote()")
	first = start("primary", primary)
	postgresAdmin(t, primary)("CREATE TABLE lost AS SELECT 1")
	must(t, first.Process.Signal(syscall.SIGINT))
	_ = first.Wait()
	in.file("primary/standby.signal", "")
	in.file("primary/postgresql.auto.conf", fmt.Sprintf("primary_conninfo = 'host=%s port=%d user=trusted'\n", standby.Addr(), standby.Port()))
	first = start("primary", primary)
	awaitClaim(t, p, login("plain", primary), health.Following) // Without the grant, a receiver is all that shows.
	awaitClaim(t, p, login("monitor", primary), health.NotFollowing)
	must(t, first.Process.Signal(syscall.SIGINT))
	_ = first.Wait()
	must(t, second.Process.Signal(syscall.SIGINT))
	_ = second.Wait()
}
