package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// Capability flags.
const (
	mysqlLongPassword     = 1 << 0
	mysqlLocalFiles       = 1 << 7
	mysqlProtocol41       = 1 << 9
	mysqlSSL              = 1 << 11
	mysqlSecureConnection = 1 << 15
	mysqlPluginAuth       = 1 << 19
)

// First bytes of packets.
const (
	mysqlOK         = 0x00
	mysqlQuit       = 0x01
	mysqlComQuery   = 0x03
	mysqlGreeting   = 0x0a
	mysqlAuthSwitch = 0xfe
	mysqlError      = 0xff
)

const (
	mysqlMaxRounds      = 8
	mysqlLoginHeadBytes = 32
	// mysqlMaxPacket leaves room for a replica's status, which lists every server that it has had data from.
	mysqlMaxPacket = 128 << 10
)

// MySQLQuery is the least that a Galera node refuses outside its quorum: it lets through
// pings, SHOW, and a SELECT that names no table.
const MySQLQuery = "DO 1"

// MySQL is a conversation with a MySQL or MariaDB server.
type MySQL struct {
	conn     io.ReadWriter
	sequence byte // of the next packet
	greeting []byte
	offered  uint16
	// Refused is set once the server has turned down the user of Introduce.
	Refused bool
	// Admitted is set once it has let that user in.
	Admitted bool
}

// GreetMySQL reads the greeting. A server may turn the prober away instead.
func GreetMySQL(conn io.ReadWriter) (m *MySQL, err error) {
	m = &MySQL{conn: conn}
	m.greeting, err = m.read()
	if err != nil {
		return nil, err
	}
	if m.greeting[0] == mysqlError {
		err = judgeMySQLPacket(m.greeting)
		if errors.Is(err, ErrLoginRefused) { // No account has been named yet.
			err = notServing("the server refuses connections")
		}
		return nil, err
	}
	var ok bool
	m.offered, ok = mysqlCapabilities(m.greeting)
	if !ok {
		return nil, ErrNotMySQL
	}
	return m, nil
}

// MayDelayLogins reports whether the server can have Connection Control, which MariaDB lacks.
func (m *MySQL) MayDelayLogins() bool { return !bytes.Contains(m.greeting, []byte("MariaDB")) }

// OffersTLS reports whether the server can start TLS.
func (m *MySQL) OffersTLS() bool { return m.offered&mysqlSSL != 0 }

// Introduce logs in with an empty password and sees the login through to its end,
// which is usually "access denied". The server counts a handshake that is dropped
// half-way towards max_connect_errors, and then blocks the host; it does not
// count a refused login. A server that grants the session must also answer a query.
func (m *MySQL) Introduce(user string, upgrade Upgrade) error {
	login := append(mysqlLoginHead(), user+"\x00\x00mysql_native_password\x00"...)
	if upgrade != nil && !m.OffersTLS() {
		_ = m.answer(login)
		return errNoTLS
	}
	if err := m.secure(login, upgrade); err != nil {
		return err
	}
	err := m.answer(login)
	if errors.Is(err, ErrLoginRefused) {
		m.Refused = !m.Admitted
		return nil
	}
	return err
}

// secure starts TLS, if that is wanted, and says so in the flags of the login that is to follow.
func (m *MySQL) secure(login []byte, upgrade Upgrade) (err error) {
	if upgrade == nil {
		return nil
	}
	binary.LittleEndian.PutUint32(login, binary.LittleEndian.Uint32(login)|mysqlSSL)
	if err := m.write(login[:mysqlLoginHeadBytes]); err != nil {
		return err
	}
	m.conn, err = upgrade()
	return err
}

// ErrNotMySQL is the ReplyError of a server that speaks another protocol.
var ErrNotMySQL = badResponse("the reply is not MySQL's")

// mysqlCapabilities returns the low half of the flags in a greeting.
func mysqlCapabilities(greeting []byte) (flags uint16, ok bool) {
	const before = 4 + 8 + 1 // connection id, start of the challenge, filler
	_, rest, _ := bytes.Cut(greeting, []byte{0})
	if greeting[0] != mysqlGreeting || len(rest) < before+2 {
		return 0, false
	}
	return binary.LittleEndian.Uint16(rest[before:]), true
}

func mysqlLoginHead() []byte {
	const utf8GeneralCI = 33
	head := make([]byte, mysqlLoginHeadBytes)
	binary.LittleEndian.PutUint32(head, mysqlLongPassword|mysqlProtocol41|mysqlSecureConnection|mysqlPluginAuth)
	binary.LittleEndian.PutUint32(head[4:], MaxBody)
	head[8] = utf8GeneralCI
	return head
}

// answer sends a packet of a login, and wrong passwords from then on.
func (m *MySQL) answer(answer []byte) error {
	for range mysqlMaxRounds {
		if err := m.write(answer); err != nil {
			return err
		}
		reply, err := m.read()
		if err != nil {
			return err
		}
		switch reply[0] {
		case mysqlError:
			return judgeMySQLPacket(reply)
		case mysqlOK:
			m.Admitted = true
			return m.queryAndQuit()
		default:
			answer = mysqlWrongPassword(reply)
		}
	}
	return ErrNotMySQL
}

func (m *MySQL) queryAndQuit() error {
	m.sequence = 0
	if err := m.write(append([]byte{mysqlComQuery}, MySQLQuery...)); err != nil {
		return err
	}
	reply, err := m.read()
	if err != nil {
		return err
	}
	m.sequence = 0
	_ = m.write([]byte{mysqlQuit})
	if reply[0] == mysqlError {
		return judgeMySQLPacket(reply)
	}
	return nil
}

// mysqlWrongPassword answers a challenge. For an unknown user the server poses
// that of some other account, so any plugin may turn up, and an answer of the
// wrong shape would count as a broken handshake.
func mysqlWrongPassword(challenge []byte) []byte {
	plugin, _, _ := bytes.Cut(challenge[1:], []byte{0})
	switch {
	case challenge[0] != mysqlAuthSwitch:
		// The only plugin that has a second round here is parsec, which wants a nonce and a signature.
		return make([]byte, 32+64)
	case string(plugin) == "client_ed25519":
		return make([]byte, 64)
	case string(plugin) == "dialog", string(plugin) == "mysql_clear_password":
		return []byte{0}
	default:
		return nil
	}
}

// read returns a packet of at least one byte.
func (m *MySQL) read() ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(m.conn, head[:]); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(head[:]) & 0xffffff
	if size == 0 || size > mysqlMaxPacket {
		return nil, ErrNotMySQL
	}
	m.sequence = head[3] + 1
	packet := make([]byte, size)
	_, err := io.ReadFull(m.conn, packet)
	return packet, err
}

func (m *MySQL) write(payload []byte) error {
	_, err := m.conn.Write(mysqlFrame(&m.sequence, payload))
	return err
}

// mysqlFrame gives a packet its length and the next number of a sequence.
func mysqlFrame(sequence *byte, payload []byte) []byte {
	head := binary.LittleEndian.AppendUint32(nil, uint32(len(payload))|uint32(*sequence)<<24)
	*sequence++
	return append(head, payload...)
}

func judgeMySQLPacket(packet []byte) error {
	if len(packet) < 3 {
		return ErrNotMySQL
	}
	return JudgeMySQLError(binary.LittleEndian.Uint16(packet[1:]))
}
