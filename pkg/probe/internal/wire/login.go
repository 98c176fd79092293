package wire

// AtLimit is the note of a pass: the server is busy, not broken, and taking it out would
// push its load on to the others.
const AtLimit = "the server is at its connection limit"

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
