package probe

import (
	"encoding/binary"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// mysqlScript greets, answers each packet with the next reply, and hands over all that
// it was sent once the client has hung up.
func mysqlScript(received chan<- string, replies ...string) func(net.Conn) {
	return func(conn net.Conn) {
		var all strings.Builder
		defer func() { received <- all.String() }()
		from, sequence := io.TeeReader(conn, &all), uint32(0)
		greeting := "\x0a8.4.0\x00\x01\x00\x00\x0012345678\x00\xff\xf7\x21\x02\x00\x08\x00\x15" + strings.Repeat("\x00", 10) + "123456789012\x00mysql_native_password\x00"
		for _, reply := range append([]string{greeting}, replies...) {
			_, _ = conn.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(reply))|sequence<<24), reply...))
			var head uint32
			if binary.Read(from, binary.LittleEndian, &head) != nil {
				return
			}
			_, _ = io.CopyN(io.Discard, from, int64(head&0xffffff))
			sequence = head>>24 + 1
		}
		_, _ = io.Copy(io.Discard, from)
	}
}

func TestAMySQLServerGetsNoFileNoPlainPasswordAndLittleMemory(t *testing.T) {
	t.Parallel()
	// A program that links the prober in may use the driver too.
	file := write(t, t.TempDir(), "registered", []byte(secret))
	mysql.RegisterLocalFile(file)
	defer mysql.DeregisterLocalFile(file)
	const ok = "\x00\x00\x00\x02\x00\x00\x00"
	for _, c := range []struct {
		replies []string
		reason  health.Reason
		text    string
	}{
		{[]string{ok, "\xfb" + file}, health.BadResponse, "not MySQL"},
		{[]string{ok, ok, "\xfe\xff\xff\xff\xff\xff\x00\x00\x00"}, health.BadResponse, "not MySQL"},
		{[]string{"\xfemysql_clear_password\x00", "\xff\x15\x04"}, health.InvalidProbe, "allowCleartext"},
		{[]string{"\xfesha256_password\x00salt", "\x01-----BEGIN PUBLIC KEY-----", "\xff\x15\x04"}, health.InvalidProbe, "allowCleartext"},
		{[]string{ok, "\xff\x1d\x04#08S01" + secret}, health.NotServing, "shutting down"},
	} {
		p, _ := proberWithSecret(secret)
		received := make(chan string, 2)
		at := serveTCP(t, anyPort, mysqlScript(received, c.replies...))
		expect(t, p.Probe(t.Context(), aim(t, patient+"mysql: {port: app, "+passwordFrom+"}\nrole: true", at)), c.reason, c.text)
		if got := <-received; strings.Contains(got, secret) {
			t.Errorf("after %q the server was sent %q", c.replies, got)
		}
	}
}

func postgresAsks(request string) string {
	return string(binary.BigEndian.AppendUint32([]byte{'R'}, uint32(4+len(request)))) + request
}

func TestAPostgreSQLLoginTakesNothingFromTheEnvironment(t *testing.T) {
	home := t.TempDir()
	write(t, home, ".pgpass", []byte("*:*:*:*:"+secret+"\n"))
	for name, value := range map[string]string{
		"HOME": home, "PGPASSWORD": secret, "PGOPTIONS": secret, "PGUSER": secret, "PGHOST": "/absent", "PGSSLMODE": "verify-full",
		"PGSSLROOTCERT": "system", "PGCHANNELBINDING": "require", "PGREQUIREAUTH": "md5", "PGCONNECT_TIMEOUT": "x", "PGMINPROTOCOLVERSION": "3.2",
	} {
		t.Setenv(name, value)
	}
	received := make(chan []byte, 2)
	at := serveTCP(t, anyPort, func(conn net.Conn) {
		_, _ = io.WriteString(conn, postgresAsks("\x00\x00\x00\x03")+"E\x00\x00\x00\x0cC28P01\x00\x00")
		all, _ := io.ReadAll(conn)
		received <- all
	})
	p := New(Options{Policy: loopback()})
	expect(t, p.Probe(t.Context(), aim(t, patient+"postgres: {port: app}\nrole: true", at)), health.InvalidProbe, "refused the login")
	if got := string(<-received) + string(<-received); strings.Contains(got, secret) || !strings.Contains(got, "p\x00\x00\x00\x05\x00") {
		t.Errorf("the server was sent %q", got)
	}
}

func TestAPostgreSQLServerCannotMakeALoginCostMuch(t *testing.T) {
	t.Parallel()
	p, _ := proberWithSecret(secret)
	at := serveTCP(t, anyPort, says(postgresAsks("\x00\x00\x00\x0aSCRAM-SHA-256\x00\x00")+postgresAsks("\x00\x00\x00\x0br=a,s=YQ==,i=9000000")))
	expect(t, p.Probe(t.Context(), aim(t, patient+"postgres: {port: app, "+passwordFrom+"}", at)), health.InvalidProbe, "iterations")
	// The driver gives such a connection up on a goroutine of its own.
	at = serveTCP(t, anyPort, says(postgresAsks("\x00\x00\x00\x63")))
	expect(t, p.Probe(t.Context(), aim(t, patient+"postgres: {port: app, "+passwordFrom+"}", at)), health.InvalidProbe, "method that the prober lacks")
}

func TestAMySQLServerThatGreetsAndHangsFails(t *testing.T) {
	t.Parallel()
	p, _ := proberWithSecret(secret)
	for _, fields := range []string{"", passwordFrom} {
		at := serveTCP(t, anyPort, mysqlScript(make(chan string, 2)))
		got := p.Probe(t.Context(), hurried(t, "mysql: {port: app, "+fields+"}", at))
		expect(t, got, health.Timeout, "")
	}
}
