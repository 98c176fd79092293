// Command dist builds a release: an archive of static binaries for each platform, an OCI image archive for the Linux
// ones, and their checksums. It needs no container engine and no base image, and the same source and toolchain give the
// same bytes. With -push it sends the image and the chart to a registry instead.
package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/pilot-status/pilot-status/tools/sandbox/checkout"
	"github.com/pilot-status/pilot-status/tools/sandbox/process"
)

type platform struct{ os, arch string }

// release is one run's settings, and the checksums of what it has written.
type release struct {
	root, out, version string
	checksums          []byte
}

func main() {
	version := flag.String("version", "dev", "the version to stamp, which is also the image's tag")
	platforms := flag.String("platforms", "linux/amd64", "comma-separated OS/ARCH pairs")
	out := flag.String("out", "dist", "the folder to write to")
	pushing := flag.Bool("push", false, "push the image and the chart, and write no file")
	registry := flag.String("registry", "", "where to push, as HOST[:PORT][/PATH]")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *pushing {
		err = push(ctx, *version, *platforms, *registry)
	} else {
		err = run(ctx, *version, *platforms, *out)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func newRelease(version, platformList string) (*release, []platform, error) {
	if !regexp.MustCompile(`^\w[\w.-]{0,127}$`).MatchString(version) {
		return nil, nil, fmt.Errorf("the version %q cannot be an image tag: use letters, digits, dots and dashes", version)
	}
	platforms, err := parsePlatforms(platformList)
	if err != nil {
		return nil, nil, err
	}
	root, err := checkout.Root()
	return &release{root: root, version: version}, platforms, err
}

func run(ctx context.Context, version, platformList, out string) error {
	r, platforms, err := newRelease(version, platformList)
	if err != nil {
		return err
	}
	r.out = out
	documents, err := readTree(os.DirFS(r.root), "README.md", "CHANGELOG.md", "LICENSE", "docs", "manifests")
	if err := errors.Join(err, os.MkdirAll(out, 0o755)); err != nil {
		return err
	}

	var images []imageSource
	for _, p := range platforms {
		server, agent, err := r.compile(ctx, p)
		if err != nil {
			return fmt.Errorf("%s/%s: %w", p.os, p.arch, err)
		}
		name := fmt.Sprintf("pilot-status-%s-%s-%s", version, p.os, p.arch)
		archive, err := tarGzip(name, append([]file{server, agent}, documents...))
		if err != nil {
			return err
		}
		if err := r.write(name+".tar.gz", archive); err != nil {
			return err
		}
		if p.os == "linux" {
			images = append(images, imageSource{arch: p.arch, server: server})
		}
	}
	if len(images) > 0 {
		archive, err := imageArchive(version, images)
		if err != nil {
			return fmt.Errorf("image: %w", err)
		}
		if err := r.write("pilot-status-"+version+"-image.tar", archive); err != nil {
			return err
		}
	}
	return r.write("pilot-status-"+version+"-checksums.txt", r.checksums)
}

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for pair := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		system, arch, _ := strings.Cut(pair, "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("the platform %q is not OS/ARCH, as in linux/amd64", pair)
		}
		platforms = append(platforms, platform{os: system, arch: arch})
	}
	if len(platforms) == 0 {
		return nil, errors.New("no platform is given")
	}
	return platforms, nil
}

func (r *release) compile(ctx context.Context, p platform) (server, agent file, err error) {
	dir, err := os.MkdirTemp("", "pilot-status-dist-")
	if err != nil {
		return server, agent, err
	}
	defer os.RemoveAll(dir)
	if _, err := process.Run(ctx, process.Command{
		Path: "go",
		Args: []string{"build", "-trimpath", "-tags", "grpcnotrace", "-ldflags", "-s -w -X main.version=" + r.version, "-o", dir, "./pilot/cmd/..."},
		Env:  []string{"CGO_ENABLED=0", "GOOS=" + p.os, "GOARCH=" + p.arch},
		Dir:  r.root,
	}); err != nil {
		return server, agent, err
	}
	server, agent = file{name: "pilot-status", executable: true}, file{name: "pilot-status-agent", executable: true}
	if server.data, err = os.ReadFile(filepath.Join(dir, server.name)); err == nil {
		agent.data, err = os.ReadFile(filepath.Join(dir, agent.name))
	}
	return server, agent, err
}

// write saves a file of the release, and notes its checksum in the format of sha256sum.
func (r *release) write(name string, data []byte) error {
	path := filepath.Join(r.out, name)
	if err := os.WriteFile(path, data, 0o644); err != nil {
		return err
	}
	r.checksums = fmt.Appendf(r.checksums, "%x  %s\n", sha256.Sum256(data), name)
	fmt.Printf("%6.1f MiB  %s\n", float64(len(data))/(1<<20), path)
	return nil
}
