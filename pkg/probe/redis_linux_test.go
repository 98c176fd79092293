package probe

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"regexp"
	"testing"

	"github.com/pilot-status/pilot-status/pkg/health"
)

func TestRealRedisIsNotHealthyWhileItLoads(t *testing.T) {
	t.Parallel()
	in, at, p := install(t, false), freePort(t, "127.0.9.2"), New(Options{Policy: loopback()})
	check := aim(t, patient+"redis: {port: app}", at)
	where := fmt.Sprintf(" -h %s -p %d ", at.Addr(), at.Port())
	secure := freePort(t, "127.0.9.4")
	cert, key := in.certificate()
	start := fmt.Sprintf("redis-server --bind %s %s --port %d --protected-mode no", at.Addr(), secure.Addr(), at.Port())

	server := in.start(start + fmt.Sprintf(" --enable-debug-command yes --tls-port %d --tls-auth-clients no --tls-cert-file %s --tls-key-file %s", secure.Port(), cert, key))
	await(t, p, check, health.ProbeSucceeded, "")
	expect(t, p.Probe(t.Context(), aim(t, patient+"redis: {port: app}\ntls: true", secure)), health.ProbeSucceeded, "over TLS")
	in.run("redis-cli" + where + "debug populate 50000")
	in.run("redis-cli" + where + "shutdown save")
	_ = server.Wait()
	expect(t, p.Probe(t.Context(), check), health.ConnectionRefused, "")

	in.start(start + " --key-load-delay 1000 --loading-process-events-interval-bytes 1024")
	await(t, p, check, health.NotServing, "loading")
	in.run("redis-cli" + where + "config set key-load-delay 0")
	await(t, p, check, health.ProbeSucceeded, "")
	in.run("redis-cli" + where + "config set requirepass " + secret)
	expect(t, p.Probe(t.Context(), check), health.ProbeSucceeded, "asks for a password")
}

func TestRealRedisLoginsRolesLimitsAndClusters(t *testing.T) {
	t.Parallel()
	in, at, secure := install(t, false), freePort(t, "127.0.9.8"), freePort(t, "127.0.9.9")
	p, vault := proberWithSecret(secret)
	cert, key := in.certificate()
	in.start(fmt.Sprintf("redis-server --bind %s %s --port %d --protected-mode no --tls-port %d --tls-auth-clients no --tls-cert-file %s --tls-key-file %s",
		at.Addr(), secure.Addr(), at.Port(), secure.Port(), cert, key))
	cli := fmt.Sprintf("redis-cli -e -h %s -p %d ", at.Addr(), at.Port())
	login := patient + "redis: {port: app, " + passwordFrom + "}\n"
	await(t, p, aim(t, login, at), health.ProbeSucceeded, "") // The server wants no password yet.
	expectClaim(t, p, aim(t, patient+"redis: {port: app}\nrole: true", at), health.SoleWriter)

	in.run(cli + "acl setuser open on nopass +ping +role")
	in.run(cli + "acl setuser narrow on >" + secret + " +ping")
	in.run(cli + "config set requirepass " + secret)
	cli += "-a " + secret + " "
	expectClaim(t, p, aim(t, login+"role: true\n"+unverified, secure), health.SoleWriter)
	kept, broken := expectKept(t, p, aim(t, patient+"redis: {port: app, user: open}\nrole: true\nkeepConnection: true", at), func() string {
		clients, err := in.command(cli + "client list").Output()
		must(t, err)
		return regexp.MustCompile(`(?m)^id=\d+ addr=\S+`).FindString(regexp.MustCompile(`.* user=open .*`).FindString(string(clients)))
	})
	in.run(cli + "client kill user open")
	<-broken
	kept.Close()
	in.run(cli + fmt.Sprintf("replicaof 127.0.0.1 %d", closedPort(t).Port()))
	expectClaim(t, p, aim(t, patient+"redis: {port: app, user: open}\nrole: true", at), health.NotFollowing) // It may not send INFO.
	expect(t, p.Probe(t.Context(), aim(t, patient+"redis: {port: app}\nrole: true", at)), health.InvalidProbe, "asks for a password")
	expect(t, p.Probe(t.Context(), aim(t, patient+"redis: {port: app, user: narrow, "+passwordFrom+"}\nrole: true", at)), health.InvalidProbe, "its role")
	vault.Store("wrong")
	expect(t, p.Probe(t.Context(), aim(t, login, at)), health.InvalidProbe, "refused the login")
	vault.Store(secret)
	in.run(cli + "config set replica-serve-stale-data no")
	expect(t, p.Probe(t.Context(), aim(t, login, at)), health.NotServing, "lost its primary")

	client, err := net.Dial("tcp", at.String())
	must(t, err)
	defer client.Close()
	_, err = io.WriteString(client, "AUTH "+secret+"\r\nCONFIG SET maxclients 1\r\n")
	must(t, err)
	await(t, p, aim(t, login, at), health.ProbeSucceeded, "connection limit")
	expect(t, p.Probe(t.Context(), aim(t, patient+"redis: {port: app}\ntls: true", secure)), health.InvalidProbe, "connection limit")

	node, bus := freePort(t, "127.0.9.10"), freePort(t, "127.0.9.10")
	in.start(fmt.Sprintf("redis-server --bind %s --port %d --protected-mode no --cluster-enabled yes --cluster-port %d --dbfilename node.rdb",
		node.Addr(), node.Port(), bus.Port()))
	ping := aim(t, patient+"redis: {port: app}", node)
	await(t, p, ping, health.NotServing, "cluster is down")
	in.run(fmt.Sprintf("redis-cli -e -h %s -p %d cluster addslotsrange 0 16383", node.Addr(), node.Port()))
	await(t, p, ping, health.ProbeSucceeded, "")
}

func TestARealRedisReplicaSaysWhetherItHasItsPrimarysData(t *testing.T) {
	t.Parallel()
	in, p := install(t, false), New(Options{Policy: loopback()})
	primary, replica := freePort(t, "127.0.9.14"), freePort(t, "127.0.9.15")
	server := func(at netip.AddrPort) string {
		return fmt.Sprintf("redis-server --bind %s --port %d --protected-mode no --repl-diskless-sync-delay 0 --dbfilename %[1]s.rdb", at.Addr(), at.Port())
	}
	cli := func(at netip.AddrPort, command string) {
		in.run(fmt.Sprintf("redis-cli -e -h %s -p %d %s", at.Addr(), at.Port(), command))
	}
	follow := server(replica) + fmt.Sprintf(" --replicaof %s %d", primary.Addr(), primary.Port())
	check := aim(t, patient+"redis: {port: app}\nrole: true", replica)

	first := in.start(follow)
	awaitClaim(t, p, check, health.NeverSynced)
	in.start(server(primary))
	awaitClaim(t, p, check, health.Following)
	cli(primary, "set key value")
	eventually(t, "the replica has the key", func() bool {
		value, _ := in.command(fmt.Sprintf("redis-cli -h %s -p %d get key", replica.Addr(), replica.Port())).Output()
		return string(value) == "value\n"
	})
	cli(primary, "shutdown nosave")
	awaitClaim(t, p, check, health.NotFollowing)

	cli(replica, "shutdown save")
	_ = first.Wait()
	in.start(follow)
	awaitClaim(t, p, check, health.NotFollowing)
}
