package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
)

// MySQLRelay stands between a driver without TLS and a server that has greeted. It starts TLS by
// itself, so that it sees every packet. A driver allocates what a server announces and
// sends the files that a server asks for, so the relay passes on only small packets, and
// only results of up to 250 columns.
type MySQLRelay struct {
	Server   *MySQL
	Upgrade  Upgrade
	Password string
	// Cleartext lets the server have the password itself.
	Cleartext bool

	// sequence numbers the driver's packets, which lack the request for TLS.
	sequence byte
	last     []byte
	started  bool
	loggedIn bool
}

// GiveUp ends a login that the driver cannot go on with, by a wrong password. A login that
// is dropped would count towards max_connect_errors.
func (r *MySQLRelay) GiveUp() {
	if r.started {
		_ = r.Server.answer(mysqlWrongPassword(r.last))
	}
}

// Receive implements Relay. It begins with the greeting.
func (r *MySQLRelay) Receive() (framed []byte, err error) {
	const mostColumns = 250 // A greater first byte asks for a file, or begins a longer number.
	if r.last == nil {
		r.last = r.Server.greeting
	} else {
		r.last, err = r.Server.read()
	}
	switch {
	case err != nil:
		return nil, err
	case r.loggedIn && r.sequence == 1 && r.last[0] > mostColumns && r.last[0] != mysqlError:
		return nil, ErrNotMySQL
	case !r.loggedIn && !r.Cleartext && bytes.Contains(r.last, []byte("-----BEGIN")):
		// The SHA-256 plugins would encrypt the password with this key, which whoever answers can choose.
		return nil, ErrCleartext
	}
	return mysqlFrame(&r.sequence, r.last), nil
}

// Send takes one whole packet.
func (r *MySQLRelay) Send(framed []byte) error {
	if len(framed) < 4 || int(binary.LittleEndian.Uint32(framed)&0xffffff) != len(framed)-4 {
		return errors.New("the driver wrote part of a packet")
	}
	packet := slices.Clone(framed[4:])
	r.sequence = framed[3] + 1
	switch {
	case framed[3] == 0:
		r.Server.sequence = 0
		r.loggedIn = true
	case !r.started:
		r.started = true
		binary.LittleEndian.PutUint32(packet, binary.LittleEndian.Uint32(packet)&^mysqlLocalFiles)
		if err := r.Server.secure(packet, r.Upgrade); err != nil {
			return err
		}
	case r.Upgrade != nil && len(packet) == 1 && (packet[0] == 1 || packet[0] == 2):
		// The SHA-256 plugins ask for a key to encrypt the password with. Over TLS the server
		// takes that request for the password.
		if !r.Cleartext {
			return ErrCleartext
		}
		packet = append([]byte(r.Password), 0)
	}
	return r.Server.write(packet)
}
