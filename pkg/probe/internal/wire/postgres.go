package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

const (
	postgresVersion3      = 3 << 16
	postgresSSLRequest    = 1234<<16 | 5679
	postgresAsksCleartext = "\x00\x00\x00\x03"
	// postgresMaxMessages is well above what a server sends to a client that it trusts.
	postgresMaxMessages = 128
	// postgresMaxIterations bounds the processor time that a server can make a login cost.
	// PostgreSQL's default is 4096.
	postgresMaxIterations = 1 << 20
)

// PostgresQuery is the least that needs a server: a pooler logs clients in by itself.
const PostgresQuery = "SELECT 1"

// Postgres asks for a session and judges the answer as pg_isready does: a server
// that wants a password, or turns this user away, is accepting connections. One that
// grants the session must also answer a query.
func Postgres(conn io.ReadWriter, user, database string, upgrade Upgrade) error {
	conn, err := PostgresTLS(conn, upgrade)
	if err != nil {
		return err
	}
	parameters := "user\x00" + user + "\x00database\x00" + database + "\x00application_name\x00pilot-status\x00\x00"
	if _, err := conn.Write(postgresOpening(postgresVersion3, parameters)); err != nil {
		return err
	}
	asked := false
	for range postgresMaxMessages {
		message, err := readPostgres(conn)
		if err != nil {
			return err
		}
		switch kind, body := message[0], message[5:]; {
		case kind == 'E':
			var reply pgproto3.ErrorResponse
			_ = reply.Decode(body) // A malformed one is judged by what there is of it.
			err := JudgePostgresError(reply.Code, reply.Message)
			if errors.Is(err, ErrLoginRefused) {
				return nil
			}
			return err
		case kind == 'R' && len(body) < 4:
			return ErrNotPostgres
		case kind == 'R' && binary.BigEndian.Uint32(body) != 0:
			// Hanging up at the password prompt is what psql does, and is not logged.
			return nil
		case kind == 'Z' && asked:
			_, _ = conn.Write(postgresMessage('X', ""))
			return nil
		case kind == 'Z':
			asked = true
			if _, err := conn.Write(postgresMessage('Q', PostgresQuery+"\x00")); err != nil {
				return err
			}
		}
	}
	return ErrNotPostgres
}

// ErrNotPostgres is the ReplyError of a server that speaks another protocol.
var ErrNotPostgres = badResponse("the reply is not PostgreSQL's")

func postgresOpening(code uint32, rest string) []byte {
	message := binary.BigEndian.AppendUint32(nil, uint32(8+len(rest)))
	return append(binary.BigEndian.AppendUint32(message, code), rest...)
}

func postgresMessage(kind byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{kind}, uint32(4+len(body))), body...)
}

// PostgresTLS asks for TLS and starts it. With no upgrade it returns conn.
func PostgresTLS(conn io.ReadWriter, upgrade Upgrade) (io.ReadWriter, error) {
	if upgrade == nil {
		return conn, nil
	}
	if _, err := conn.Write(postgresOpening(postgresSSLRequest, "")); err != nil {
		return nil, err
	}
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return nil, err
	}
	switch answer[0] {
	case 'S':
		return upgrade()
	case 'N':
		return nil, errNoTLS
	default:
		return nil, ErrNotPostgres
	}
}

// readPostgres returns a message: its kind, four bytes of length, and its body.
func readPostgres(r io.Reader) ([]byte, error) {
	head := make([]byte, 5)
	if _, err := io.ReadFull(r, head); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if strings.IndexByte("REZSKNvTDCI", head[0]) < 0 || size < 4 || size > MaxBody {
		return nil, ErrNotPostgres
	}
	message := make([]byte, 1+size)
	copy(message, head)
	_, err := io.ReadFull(r, message[len(head):])
	return message, err
}

// PostgresRelay passes a server's messages on to a driver, but for those that would
// cost the driver too much memory or processor time, or give the password away.
type PostgresRelay struct {
	Server io.ReadWriter
	// Cleartext lets the server ask for the password itself.
	Cleartext bool
}

// Receive implements Relay.
func (p PostgresRelay) Receive() ([]byte, error) {
	switch message, err := readPostgres(p.Server); {
	case err != nil || message[0] != 'R':
		return message, err
	case slices.ContainsFunc(bytes.Split(message, []byte(",i="))[1:], tooManyIterations):
		return nil, RefusalError("the server asks for more than a million SCRAM iterations")
	case bytes.HasPrefix(message[5:], []byte(postgresAsksCleartext)) && !p.Cleartext:
		return nil, ErrCleartext
	default:
		return message, nil
	}
}

// Send implements Relay.
func (p PostgresRelay) Send(message []byte) error {
	_, err := p.Server.Write(message)
	return err
}

func tooManyIterations(count []byte) bool {
	n, _ := strconv.Atoi(string(count)) // The driver refuses what is no number.
	return n > postgresMaxIterations
}

// JudgePostgresError returns ErrLoginRefused for an error that is about the prober's account or its
// statement. Any error that is not listed is about the server. Poolers give one state to all
// their errors (PgBouncer 08P01, Pgpool-II XX000), so only the text tells those apart. They
// do not translate it.
func JudgePostgresError(state, message string) error {
	text := strings.ToLower(message)
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	}
	pooler := state == "08P01" || state == "XX000"
	switch {
	case len(state) != 5:
		return ErrNotPostgres
	case state == "53300", pooler && says("too many clients", "no more connections allowed", "client connections exceeded"):
		return ErrAtLimit
	case pooler && says("authenticat", "password", "pool_passwd", "pg_hba", "pool_hba", "user not found"):
		return ErrLoginRefused
	case pooler && says("cannot connect to server", "server login has been failing", "server conn crashed", "query_wait_timeout",
		"client_login_timeout", "backend"):
		return notServing("the pooler cannot reach its database")
	case pooler && says("is disabled", "does not allow connections", "shutting down"):
		return notServing("the pooler is shutting down or has disabled the database")
	case pooler && says("no such user", "no such database", "does not exist", "not allowed", "permission denied", "login rejected",
		"ssl required", "tls ", "sasl", "startup parameter", "bouncer config error", "invalid command"):
		return ErrLoginRefused
	case state[:2] == "28", // the user, its password or pg_hba.conf
		state == "3D000", state == "55000", // the probe's database is absent or closed
		state == "22023",                    // a setting of the account
		state[:2] == "42", state == "0A000": // a privilege, or a statement that the server lacks
		return ErrLoginRefused
	case state[:2] == "08":
		return notServing("the server or its pooler reports a broken connection")
	case state[:3] == "57P":
		return notServing("the server is starting up, shutting down or recovering")
	case state[:2] == "53", state[:2] == "58", state[:2] == "XX":
		return notServing("the server reports an internal error or a lack of resources")
	default:
		return notServing("the server answered with an error")
	}
}
