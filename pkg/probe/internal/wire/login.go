package wire

// HarmlessError is a reply that is no fault of the server's. The probe passes, with it as a note.
type HarmlessError string

func (e HarmlessError) Error() string { return string(e) }

// ErrAtLimit means that the server is busy, not broken, and taking it out would
// push its load on to the others.
const ErrAtLimit HarmlessError = "the server is at its connection limit"

// InconclusiveError is an end that a sound server and a broken one can both cause. The target is held.
type InconclusiveError string

func (e InconclusiveError) Error() string { return string(e) }

// RefusalError is a reply that says nothing of the server's health, only that the prober's
// account will not do.
type RefusalError string

func (e RefusalError) Error() string { return string(e) }

// The values of RefusalError.
const (
	ErrLoginRefused RefusalError = "the server refused the login"
	ErrCleartext    RefusalError = "the server asks for the password in cleartext: use verified TLS, or set allowCleartext: true"
	ErrRoleRefused  RefusalError = "the server does not tell the prober's account its role"
)

// Relay stands between a driver and a server, and passes on only the messages that are safe.
type Relay interface {
	// Receive returns the server's next message, whole.
	Receive() ([]byte, error)
	Send(message []byte) error
}
