package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// MySQLRelay stands between a driver and a server that has greeted. It starts TLS by
// itself, so that it sees every packet. A driver allocates what a server announces and
// sends the files that a server asks for, so the relay passes on only small packets, and
// only results of up to 250 columns.
type MySQLRelay struct {
	server   *MySQL
	upgrade  Upgrade
	password string
	// cleartext lets the server have the password itself.
	cleartext bool

	// sequence numbers the driver's packets, which lack the request for TLS.
	sequence     byte
	last, unread []byte
	started      bool
	loggedIn     bool
	err          error
}

// Relay returns the connection for a driver that is configured without TLS.
func (m *MySQL) Relay(password string, cleartext bool, upgrade Upgrade) *MySQLRelay {
	r := &MySQLRelay{server: m, upgrade: upgrade, password: password, cleartext: cleartext}
	r.pass(m.greeting)
	return r
}

// Err returns the error that ended the connection, which drivers do not pass on.
func (r *MySQLRelay) Err() error { return r.err }

// GiveUp ends a login that the driver cannot go on with, by a wrong password. A login that
// is dropped would count towards max_connect_errors.
func (r *MySQLRelay) GiveUp() {
	if r.started {
		_ = r.server.answer(mysqlWrongPassword(r.last))
	}
}

func (r *MySQLRelay) pass(packet []byte) {
	r.last = packet
	r.unread = append(binary.LittleEndian.AppendUint32(nil, uint32(len(packet))|uint32(r.sequence)<<24), packet...)
	r.sequence++
}

func (r *MySQLRelay) Read(into []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.err = r.receive()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(into, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *MySQLRelay) receive() error {
	const mostColumns = 250 // A greater first byte asks for a file, or begins a longer number.
	packet, err := r.server.conn.read()
	if err != nil {
		return err
	}
	if r.loggedIn && r.sequence == 1 && packet[0] > mostColumns && packet[0] != mysqlError {
		return ErrNotMySQL
	}
	// The SHA-256 plugins would encrypt the password with this key, which whoever answers can choose.
	if !r.loggedIn && !r.cleartext && bytes.Contains(packet, []byte("-----BEGIN")) {
		r.last = packet
		return ErrCleartext
	}
	r.pass(packet)
	return nil
}

// Write takes one whole packet.
func (r *MySQLRelay) Write(framed []byte) (int, error) {
	if r.err == nil {
		r.err = r.send(framed)
	}
	if r.err != nil {
		return 0, r.err
	}
	return len(framed), nil
}

func (r *MySQLRelay) send(framed []byte) error {
	if len(framed) < 4 || int(binary.LittleEndian.Uint32(framed)&0xffffff) != len(framed)-4 {
		return errors.New("the driver wrote part of a packet")
	}
	c := &r.server.conn
	packet := slices.Clone(framed[4:])
	r.sequence = framed[3] + 1
	switch {
	case framed[3] == 0:
		c.sequence = 0
		r.loggedIn = true
	case !r.started:
		r.started = true
		if err := r.start(packet); err != nil {
			return err
		}
	case r.upgrade != nil && len(packet) == 1 && (packet[0] == 1 || packet[0] == 2):
		// The SHA-256 plugins ask for a key to encrypt the password with. Over TLS the server
		// takes that request for the password.
		if !r.cleartext {
			return ErrCleartext
		}
		packet = append([]byte(r.password), 0)
	}
	return c.write(packet)
}

// start amends the flags of the driver's first packet, and turns TLS on.
func (r *MySQLRelay) start(login []byte) (err error) {
	c := &r.server.conn
	flags := binary.LittleEndian.Uint32(login) &^ mysqlLocalFiles
	if r.upgrade != nil {
		flags |= mysqlSSL
	}
	binary.LittleEndian.PutUint32(login, flags)
	if r.upgrade == nil {
		return nil
	}
	if err := c.write(login[:len(mysqlLoginHead(flags))]); err != nil {
		return err
	}
	c.ReadWriter, err = r.upgrade()
	return err
}
