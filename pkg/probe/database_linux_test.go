package probe

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/pilot-status/pilot-status/pkg/health"
)

// installation runs the programs of one database in a scratch folder.
type installation struct {
	t    *testing.T
	dir  string
	user *syscall.Credential
}

// install prepares a folder. If unprivileged is set, root runs the programs as nobody.
func install(t *testing.T, unprivileged bool) *installation {
	t.Helper()
	// Not t.TempDir, which is closed to other users and too long for a socket's path.
	dir, err := os.MkdirTemp("", "probe")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	in := &installation{t: t, dir: dir}
	if unprivileged && os.Geteuid() == 0 {
		const nobody = 65534
		in.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(dir, nobody, nobody))
	}
	return in
}

func (in *installation) file(name, content string) string {
	in.t.Helper()
	path := write(in.t, in.dir, name, []byte(content))
	if in.user != nil {
		must(in.t, os.Chown(path, int(in.user.Uid), int(in.user.Gid)))
	}
	return path
}

// certificate returns the paths of a server certificate and its key.
func (in *installation) certificate() (cert, key string) {
	id := newAuthority(in.t).issue(in.t, "db", time.Hour)
	return in.file("tls.crt", string(id.certPEM)), in.file("tls.key", string(id.keyPEM))
}

// command takes a line with no quoting, and looks where Debian and tools/install.sh keep servers.
func (in *installation) command(line string) *exec.Cmd {
	in.t.Helper()
	words := strings.Fields(line)
	path, _ := exec.LookPath(words[0])
	for _, dir := range []string{"/usr/sbin", "/usr/lib/postgresql/*/bin", "../../out/tools/bin"} {
		if found, _ := filepath.Glob(filepath.Join(dir, words[0])); len(found) > 0 {
			path, _ = filepath.Abs(found[len(found)-1])
		}
	}
	if path == "" {
		missing(in.t, words[0]+", which .ci/run installs")
	}
	cmd := exec.CommandContext(in.t.Context(), path, words[1:]...)
	cmd.Dir, cmd.WaitDelay = in.dir, 10*time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: in.user, Pdeathsig: syscall.SIGKILL}
	return cmd
}

func (in *installation) run(line string) {
	in.t.Helper()
	if out, err := in.command(line).CombinedOutput(); err != nil {
		in.t.Fatalf("%s: %v\n%s", line, err, out)
	}
}

func (in *installation) start(line string) *exec.Cmd {
	in.t.Helper()
	cmd, log := in.command(line), &strings.Builder{}
	cmd.Stdout, cmd.Stderr = log, log
	must(in.t, cmd.Start())
	in.t.Cleanup(func() {
		if _ = cmd.Wait(); in.t.Failed() {
			in.t.Log(log)
		}
	})
	return cmd
}

// freePort is on an address of the caller's own, where nothing else can take it.
func freePort(t *testing.T, ip string) netip.AddrPort {
	t.Helper()
	listener, at := listen(t, ip+":0")
	must(t, listener.Close())
	return at
}

// await probes until it gets a reason.
func await(t *testing.T, p *Prober, c *Check, reason health.Reason, text string) {
	t.Helper()
	var last health.Result
	eventually(t, fmt.Sprintf("%s gives %s", c, reason), func() bool {
		last = p.Probe(context.Background(), c)
		return last.Reason == reason
	})
	expect(t, last, reason, text)
}

// awaitClaim probes until the server makes a claim.
func awaitClaim(t *testing.T, p *Prober, c *Check, want health.Claim) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s claims %s", c, want), func() bool { return p.Probe(t.Context(), c).Claim == want })
}

func addLoopbackAddress(t *testing.T, ip netip.Addr) {
	t.Helper()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	must(t, err)
	defer unix.Close(fd)
	up, err := unix.NewIfreq("lo")
	must(t, err)
	up.SetUint16(unix.IFF_UP)
	must(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, up))
	alias, err := unix.NewIfreq("lo:1")
	must(t, err)
	must(t, alias.SetInet4Addr(ip.AsSlice()))
	must(t, unix.IoctlIfreq(fd, unix.SIOCSIFADDR, alias))
}
