package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// secret is text from a server, which no note or ReplyError may repeat.
const secret = "s3cret"

type exchange func(io.ReadWriter) (note string, err error)

func postgres(conn io.ReadWriter) (string, error) { return "", Postgres(conn, "user", "db", nil) }
func mysql(conn io.ReadWriter) (string, error)    { return knock(conn, nil) }

func knock(conn io.ReadWriter, upgrade Upgrade) (string, error) {
	server, err := GreetMySQL(conn)
	if err != nil {
		return "", err
	}
	return "", server.Introduce("user", upgrade)
}

func redis(conn io.ReadWriter) (string, error) {
	server := NewRedis(conn)
	if err := server.Ping(); err != nil {
		return "", err
	}
	if err := server.Cluster(); err != nil {
		return "", err
	}
	claim, err := server.Claim()
	return string(claim), err
}

type script struct {
	reply  string
	reason health.Reason
	text   string
}

// play runs an exchange against a reply, whole and then a byte at a time, which
// must make no difference.
func play(t *testing.T, run exchange, reply string) (reason health.Reason, text string) {
	t.Helper()
	once := func(r io.Reader) (health.Reason, string) {
		note, err := run(struct {
			io.Reader
			io.Writer
		}{r, io.Discard})
		if fault, ok := errors.AsType[ReplyError](err); ok {
			return fault.Reason, fault.Detail
		}
		if harmless, ok := errors.AsType[HarmlessError](err); ok {
			return health.ProbeSucceeded, string(harmless)
		}
		if err != nil {
			return "", "cut short"
		}
		return health.ProbeSucceeded, note
	}
	reason, text = once(strings.NewReader(reply))
	if slowReason, slowText := once(iotest.OneByteReader(strings.NewReader(reply))); slowReason != reason || slowText != text {
		t.Errorf("%q gives %s %q whole, but %s %q in pieces", reply, reason, text, slowReason, slowText)
	}
	if strings.Contains(text, secret) {
		t.Errorf("%q is repeated in %q", reply, text)
	}
	return reason, text
}

// fuzz checks the scripts, and then uses them as seeds.
func fuzz(f *testing.F, run exchange, scripts []script) {
	f.Helper()
	known := map[string]script{}
	for _, s := range scripts {
		known[s.reply] = s
		f.Add(s.reply)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		reason, text := play(t, run, reply)
		if want, ok := known[reply]; ok && (reason != want.reason || !strings.Contains(text, want.text)) {
			t.Errorf("%q gives %s %q, want %s %q", reply, reason, text, want.reason, want.text)
		}
	})
}

func FuzzRedis(f *testing.F) {
	bulk := func(text string) string { return "$" + strconv.Itoa(len(text)) + "\r\n" + text + "\r\n" }
	alone, clustered := "+PONG\r\n"+bulk("cluster_enabled:0"), "+PONG\r\n"+bulk("cluster_enabled:1")
	primary := "*3\r\n" + bulk("master") + ":7\r\n*1\r\n*2\r\n" + bulk(secret) + "$-1\r\n"
	fuzz(f, redis, []script{
		{alone + primary, health.ProbeSucceeded, "sole-writer"},
		{"+PONG\r\n-NOPERM\r\n*1\r\n" + bulk("slave"), health.ProbeSucceeded, "following"},
		{clustered + bulk("cluster_state:ok") + primary, health.ProbeSucceeded, "sole-writer"},
		{clustered + bulk("cluster_state:fail"), health.NotServing, "cluster is down"},
		{alone + "*1\r\n$99999999999\r\n", health.BadResponse, "not Redis"},
		{alone + strings.Repeat("*1\r\n", MaxBody), health.BadResponse, "not Redis"},
		{"-NOAUTH " + secret + "\r\n", health.ProbeSucceeded, "password"},
		{"-ERR max number of clients reached\r\n", health.ProbeSucceeded, "connection limit"},
		{"-ERR unknown command 'PING'\r\n", health.ProbeSucceeded, "PING is disabled"},
		{"-LOADING " + secret + "\r\n", health.NotServing, "loading"},
		{"-MASTERDOWN\r\n", health.NotServing, "primary"},
		{"-BUSY x\r\n", health.NotServing, "script"},
		{"-MISCONF x\r\n", health.NotServing, "disk"},
		{"-DENIED x\r\n", health.NotServing, "protected mode"},
		{"-" + secret + "\r\n", health.NotServing, "an error"},
		{"HTTP/1.1 400 Bad Request\r\n", health.BadResponse, "not Redis"},
		{"+PO", "", "cut short"},
	})
}

func FuzzPostgres(f *testing.F) {
	message := func(kind byte, body string) string {
		return string(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(body)+4))) + body
	}
	fatal := func(state string) string { return message('E', "SFATAL\x00C"+state+"\x00M"+secret+"\x00\x00") }
	pooler := func(state, text string) string { return message('E', "C"+state+"\x00M"+text+"\x00\x00") }
	ready := message('Z', "I")
	trusted := message('R', "\x00\x00\x00\x00")
	fuzz(f, postgres, []script{
		{message('R', "\x00\x00\x00\x0aSCRAM-SHA-256\x00\x00"), health.ProbeSucceeded, ""},
		{trusted + message('S', "a\x00b\x00") + ready + message('C', "SELECT 1") + ready, health.ProbeSucceeded, ""},
		{trusted + ready + pooler("08P01", "invalid command"), health.ProbeSucceeded, ""},
		{trusted + ready + pooler("08P01", "server login has been failing, try again later"), health.NotServing, "cannot reach"},
		{pooler("08P01", "database \""+secret+"\" is disabled"), health.NotServing, "disabled"},
		{pooler("XX000", "md5 authentication failed"), health.ProbeSucceeded, ""},
		{pooler("XX000", "all backend nodes are down"), health.NotServing, "cannot reach"},
		{fatal("XX000"), health.NotServing, "internal error"},
		{trusted + fatal("3D000"), health.ProbeSucceeded, ""},
		{fatal("28000"), health.ProbeSucceeded, ""},
		{pooler("08P01", "no more connections allowed (max_client_conn)"), health.ProbeSucceeded, "connection limit"},
		{pooler("08P01", "client connections exceeded (max_db_client_connections)"), health.ProbeSucceeded, "connection limit"},
		{pooler("08P01", "no such database: "+secret), health.ProbeSucceeded, ""},
		{pooler("08P01", "SSL required"), health.ProbeSucceeded, ""},
		{trusted + fatal("42501"), health.ProbeSucceeded, ""},
		{trusted + ready + fatal("08006"), health.NotServing, "broken connection"},
		{trusted + ready + fatal("08P01"), health.NotServing, "broken connection"},
		{fatal("F0000"), health.NotServing, "an error"},
		{fatal("53300"), health.ProbeSucceeded, "connection limit"},
		{fatal("57P03"), health.NotServing, "starting up"},
		{trusted + fatal("57P01"), health.NotServing, "shutting down"},
		{fatal("53200"), health.NotServing, "resources"},
		{message('E', secret), health.BadResponse, ""},
		{message('R', ""), health.BadResponse, ""},
		{"SSH-2.0-" + secret, health.BadResponse, ""},
		{"R\x00\x00\x00\x03", health.BadResponse, ""},
		{trusted, "", "cut short"},
	})
}

func packet(sequence byte, body string) string {
	return string([]byte{byte(len(body)), 0, 0, sequence}) + body
}

func greeting() string { return packet(0, "\x0a8.4.0\x00\x01\x00\x00\x0012345678\x00\xff\xf7") }

func refusal(sequence byte, number uint16) string {
	return packet(sequence, string(binary.LittleEndian.AppendUint16([]byte{0xff}, number))+secret)
}

func FuzzMySQL(f *testing.F) {
	fuzz(f, mysql, []script{
		{greeting() + refusal(2, 1045), health.ProbeSucceeded, ""},
		{greeting() + packet(2, "\x00\x00\x00") + packet(1, "\x00\x00\x00"), health.ProbeSucceeded, ""},
		{greeting() + packet(2, "\x00\x00\x00") + refusal(1, 1820), health.ProbeSucceeded, ""},
		{greeting() + packet(2, "\x00\x00\x00") + refusal(1, 1047), health.NotServing, "not ready"},
		{greeting() + packet(2, "\x00\x00\x00") + refusal(1, 9001), health.NotServing, "cannot reach"},
		{greeting() + packet(2, "\xfecaching_sha2_password\x00salt") + refusal(4, 1045), health.ProbeSucceeded, ""},
		{refusal(0, 1040), health.ProbeSucceeded, "connection limit"},
		{greeting() + refusal(2, 1203), health.ProbeSucceeded, "connection limit"},
		{greeting() + refusal(2, 1226), health.ProbeSucceeded, "connection limit"},
		{refusal(0, 1129), health.ProbeSucceeded, "blocked"},
		{refusal(0, 1130), health.ProbeSucceeded, "no account"},
		{refusal(0, 1135), health.NotServing, "an error"},
		{refusal(0, 1043), health.NotServing, "refuses connections"},
		{greeting() + refusal(2, 4151), health.ProbeSucceeded, ""},
		{greeting() + refusal(2, 6400), health.NotServing, "offline"},
		{greeting() + refusal(2, 6401), health.NotServing, "offline"},
		{greeting() + packet(2, "\x00\x00\x00") + refusal(1, 1927), health.NotServing, "an error"},
		{greeting() + refusal(2, 1053), health.NotServing, "shutting down"},
		{greeting() + strings.Repeat(packet(2, "\x01"), 20), health.BadResponse, ""},
		{packet(0, "\xff"), health.BadResponse, ""},
		{packet(0, "\x0a"+secret), health.BadResponse, ""},
		{"SSH-2.0-" + secret, health.BadResponse, ""},
		{greeting(), "", "cut short"},
	})
}

func TestAServerThatOffersNoTLSFailsAProbeThatWantsIt(t *testing.T) {
	upgrade := func() (io.ReadWriter, error) { return nil, errors.ErrUnsupported }
	for reply, run := range map[string]exchange{
		"N":                           func(conn io.ReadWriter) (string, error) { return "", Postgres(conn, "user", "db", upgrade) },
		greeting() + refusal(2, 1045): func(conn io.ReadWriter) (string, error) { return knock(conn, upgrade) },
	} {
		if reason, text := play(t, run, reply); reason != health.TLSError {
			t.Errorf("%q gives %s %q", reply, reason, text)
		}
	}
}

// Whatever net/http can read, ReadHead must read the same way.
func FuzzReadHead(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokay")
	f.Add("HTTP/1.0 503\n\nbusy")
	f.Add("HTTP/1.1 302 Found\r\nlocation:  /a \r\nLocation: /b\r\n\r\n")
	f.Add("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n2\r\nok\r\n0\r\n\r\n")
	f.Add("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\r\nContent-Length: 1\r\n\r\na")
	f.Fuzz(func(t *testing.T, reply string) {
		r := bufio.NewReaderSize(strings.NewReader(reply), 64)
		head, err := ReadHead(r, http.MethodGet)
		var body []byte
		if err == nil {
			body, _ = io.ReadAll(head.Body(r))
		}

		want, wantErr := http.ReadResponse(bufio.NewReader(strings.NewReader(reply)), nil)
		if wantErr != nil {
			return
		}
		defer want.Body.Close()
		// Folded headers are obsolete, and ReadHead does not join them. Like curl, it reads chunks in HTTP/1.0 too.
		if want.StatusCode < 200 || want.ProtoMajor != 1 || (want.ProtoMinor == 0 && head.chunked) || len(reply) > MaxHead || strings.Contains(reply, "\n ") || strings.Contains(reply, "\n\t") {
			return
		}
		if err != nil || head.Status != want.StatusCode || (head.Location != "" && !strings.Contains(strings.Join(want.Header["Location"], "\n"), head.Location)) {
			t.Fatalf("got %+v, %v; net/http has %d, %v", head, err, want.StatusCode, want.Header)
		}
		if wantBody, err := io.ReadAll(want.Body); err == nil && !head.chunked && !bytes.Equal(body, wantBody) {
			t.Fatalf("got body %q; net/http has %q", body, wantBody)
		} else if err == nil && !bytes.HasPrefix(wantBody, body) {
			t.Fatalf("got chunks %q; net/http has %q", body, wantBody)
		}
	})
}

func TestAUsualHeadIsReadWithoutAllocating(t *testing.T) {
	source := strings.NewReader("")
	r := bufio.NewReader(source)
	if n := testing.AllocsPerRun(10, func() {
		source.Reset("HTTP/1.1 200 OK\r\nDate: today\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")
		r.Reset(source)
		if head, err := ReadHead(r, http.MethodGet); err != nil || !head.BodyIsBuffered(r) {
			t.Fatal(head, err)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
