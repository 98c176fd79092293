package wire

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// ErrNoPing comes from a server on which the command has been renamed.
const ErrNoPing HarmlessError = "PING is disabled"

// ErrClusterDown is the ReplyError of a node that refuses every key.
var ErrClusterDown = notServing("the server's cluster is down")

// Redis is a conversation with a Redis server.
type Redis struct {
	out io.Writer
	in  *bufio.Reader
}

// NewRedis starts a conversation. It sends nothing.
func NewRedis(conn io.ReadWriter) *Redis {
	return &Redis{out: conn, in: bufio.NewReaderSize(conn, 2<<10)}
}

// LogIn sends AUTH. An empty user is the server's default one.
func (r *Redis) LogIn(user, password string) error {
	command := []string{"AUTH", user, password}
	if user == "" {
		command = []string{"AUTH", password}
	}
	switch line, err := r.call(command...); {
	case err != nil:
		return err
	// A server that needs no password is open to the prober too. The texts are those of Redis 6 and of Redis 5.
	case line == "+OK", strings.Contains(line, "without any password configured"), strings.Contains(line, "no password is set"):
		return nil
	// Before Redis 6 a wrong password, and a user, give ERR. So does a server or proxy that lacks AUTH.
	case strings.HasPrefix(line, "-WRONGPASS"), strings.HasPrefix(line, "-ERR") && namesLogin(strings.ToLower(line)):
		return ErrLoginRefused
	default:
		return judgeRedis(line)
	}
}

// Ping sends PING, and returns nil if the answer is PONG. A demand for a password
// passes: it is all that a server which has one tells a stranger, even while it loads.
func (r *Redis) Ping() error {
	line, err := r.call("PING")
	if err != nil {
		return err
	}
	return judgeRedis(line)
}

// Cluster fails a node whose cluster is down, which answers PING and refuses every key.
// It asks first whether there is a cluster, since other servers count CLUSTER INFO as an error.
func (r *Redis) Cluster() error {
	info, err := r.text("INFO", "cluster")
	if err != nil || !strings.Contains(info, "cluster_enabled:1") {
		return err
	}
	info, err = r.text("CLUSTER", "INFO")
	if strings.Contains(info, "cluster_state:fail") {
		return ErrClusterDown
	}
	return err
}

// Claim sends ROLE. A Sentinel has no role.
func (r *Redis) Claim() (health.Claim, error) {
	line, err := r.call("ROLE")
	switch {
	case err != nil:
		return "", err
	case strings.HasPrefix(line, "-"):
		return "", ErrRoleRefused
	}
	words, err := r.flatten(line)
	switch {
	case err != nil:
		return "", err
	case len(words) > 0 && words[0] == "master":
		return health.SoleWriter, nil
	case len(words) == 0 || words[0] != "slave" && words[0] != "replica":
		return "", ErrRoleRefused
	case len(words) < 3 || words[2] == "connected": // The primary's host comes before the link's state.
		return health.Following, nil
	}
	// A replica that has restarted from its dump has never had a link either, but has an offset.
	info, err := r.text("INFO", "replication")
	fields := strings.Fields(info)
	neverLinked := slices.Contains(fields, "master_link_down_since_seconds:-1")
	if neverLinked && (slices.Contains(fields, "slave_repl_offset:0") || slices.Contains(fields, "slave_repl_offset:1")) {
		return health.NeverSynced, nil
	}
	return health.NotFollowing, err
}

// text returns the reply to a command, or "" if the server refuses the command.
func (r *Redis) text(command ...string) (string, error) {
	line, err := r.call(command...)
	if err != nil {
		return "", err
	}
	words, err := r.flatten(line)
	return strings.Join(words, "\n"), err
}

// call sends a command and returns the first line of its reply.
func (r *Redis) call(command ...string) (string, error) {
	request := fmt.Appendf(nil, "*%d\r\n", len(command))
	for _, word := range command {
		request = fmt.Appendf(request, "$%d\r\n%s\r\n", len(word), word)
	}
	if _, err := r.out.Write(request); err != nil {
		return "", err
	}
	return r.line()
}

func (r *Redis) line() (string, error) {
	line, err := r.in.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return "", err
	}
	return strings.TrimRight(string(line), "\r\n"), nil
}

// flatten reads the rest of a reply, and returns its bulk strings in order.
func (r *Redis) flatten(line string) (words []string, err error) {
	for left, budget := 1, MaxBody; ; {
		budget -= len(line) + 2
		if line == "" || budget < 0 {
			return nil, notRedis()
		}
		size, notNumber := strconv.Atoi(line[1:])
		switch kind := line[0]; {
		case kind == '+', kind == '-', kind == ':':
		case kind != '*' && kind != '$', notNumber != nil, size > budget:
			return nil, notRedis()
		case size < 0: // null
		case kind == '*':
			left += size
		default:
			word := make([]byte, size+2)
			if _, err := io.ReadFull(r.in, word); err != nil {
				return nil, err
			}
			words = append(words, string(word[:size]))
			budget -= size
		}
		left--
		if left == 0 {
			return words, nil
		}
		line, err = r.line()
		if err != nil {
			return nil, err
		}
	}
}

func notRedis() error { return badResponse("the reply is not Redis's") }

func namesLogin(line string) bool {
	return strings.Contains(line, "password") || strings.Contains(line, "auth") || strings.Contains(line, "command")
}

func judgeRedis(line string) error {
	switch code, _, _ := strings.Cut(line, " "); {
	case code == "+PONG":
		return nil
	case code == "-NOAUTH", code == "-NOPERM":
		return HarmlessError("the server asks for a password")
	case strings.HasPrefix(line, "-ERR max number of clients"):
		return ErrAtLimit
	case strings.HasPrefix(line, "-ERR unknown command"):
		return ErrNoPing
	case code == "-LOADING":
		return notServing("the server is loading its data")
	case code == "-MASTERDOWN":
		return notServing("the standby has lost its primary")
	case code == "-BUSY":
		return notServing("the server is busy with a script")
	case code == "-MISCONF":
		return notServing("the server cannot save to disk and refuses writes")
	case code == "-DENIED":
		return notServing("the server is in protected mode")
	case strings.HasPrefix(code, "-"):
		return notServing("the server answered with an error")
	default:
		return notRedis()
	}
}
