package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_HEDDLE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// hangLimit kills a process that would otherwise hang its test. A server lives as long as its test, on however busy a machine.
const hangLimit = 4 * time.Minute

// process is a running heddle command.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr strings.Builder
}

// start runs the command in a directory of its own. Arguments of the form HEDDLE_X=y or PGX=y are its environment.
func start(t *testing.T, stdin string, args ...string) *process {
	t.Helper()
	return startReading(t, strings.NewReader(stdin), args...)
}

func startReading(t *testing.T, stdin io.Reader, args ...string) *process {
	t.Helper()
	isVariable := func(s string) bool { return strings.HasPrefix(s, "HEDDLE_") || strings.HasPrefix(s, "PG") }
	self, err := os.Executable()
	must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	p := &process{t: t, cmd: exec.CommandContext(ctx, self, slices.DeleteFunc(slices.Clone(args), isVariable)...)}
	p.cmd.Env = append(slices.DeleteFunc(args, func(s string) bool { return !isVariable(s) }), "RUN_AS_HEDDLE=1")
	p.cmd.Dir, p.cmd.Stdin, p.cmd.Stderr = t.TempDir(), stdin, &p.stderr
	stdout, err := p.cmd.StdoutPipe()
	must(t, err)
	p.stdout = bufio.NewReader(stdout)
	must(t, p.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = p.cmd.Wait()
	})
	return p
}

// await reads output up to a line that matches the pattern, and returns the submatches.
func (p *process) await(pattern string) []string {
	p.t.Helper()
	for seen := ""; ; {
		line, err := p.stdout.ReadString('\n')
		if match := regexp.MustCompile(pattern).FindStringSubmatch(strings.TrimSuffix(line, "\n")); match != nil {
			return match
		}
		if seen += line; err != nil {
			_ = p.cmd.Wait()
			p.t.Fatalf("%v printed no line like %s:\n%s%s", p.cmd.Args[1:], pattern, seen, &p.stderr)
		}
	}
}

// succeeds waits for a status of 0, and returns the rest of the output.
func (p *process) succeeds() string {
	p.t.Helper()
	rest, _ := io.ReadAll(p.stdout)
	if err := p.cmd.Wait(); err != nil {
		p.t.Fatalf("%v: %v\n%s%s", p.cmd.Args[1:], err, rest, &p.stderr)
	}
	return string(rest)
}

// insist starts a command until it succeeds, or fails with the given text, and returns its output. It is for a cluster, in
// which a busy machine may cause a change of owner at any time.
func insist(t *testing.T, done string, start func() *process) (output string) {
	t.Helper()
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		p := start()
		rest, _ := io.ReadAll(p.stdout)
		if err := p.cmd.Wait(); err == nil || done != "" && strings.Contains(p.stderr.String(), done) {
			return string(rest)
		} else if !passing.MatchString(p.stderr.String()) || time.Since(began) > hangLimit {
			t.Fatalf("%v: %v\n%s%s", p.cmd.Args[1:], err, rest, &p.stderr)
		}
	}
}

// passing matches the errors of that, and of a node that is behind with the passwords or seems to be down.
var passing = regexp.MustCompile(`57P03|40001|40003|28P01|no majority`)

func (p *process) prints(want string) {
	p.t.Helper()
	if got := p.succeeds(); got != want {
		p.t.Errorf("%v printed\n%s\nwant\n%s", p.cmd.Args[1:], got, want)
	}
}

// fails waits for a status above 0, and an error that has the text in it.
func (p *process) fails(text string) {
	p.t.Helper()
	_, _ = io.Copy(io.Discard, p.stdout)
	if _ = p.cmd.Wait(); p.cmd.ProcessState.ExitCode() <= 0 || !strings.Contains(p.stderr.String(), text) {
		p.t.Errorf("%v: %v, with\n%s\nwant a failure with\n%s", p.cmd.Args[1:], p.cmd.ProcessState, &p.stderr, text)
	}
}

func (p *process) signal(signal os.Signal) *process {
	must(p.t, p.cmd.Process.Signal(signal))
	return p
}

// served is a server that is ready.
type served struct {
	*process
	sqlAddress, httpAddress string
}

func startServer(t *testing.T, args ...string) *process {
	t.Helper()
	return start(t, "", append([]string{"serve", "HEDDLE_LISTEN=127.0.0.1:0", "HEDDLE_HTTP=127.0.0.1:0"}, args...)...)
}

func serve(t *testing.T, args ...string) served {
	t.Helper()
	p := startServer(t, args...)
	ready := p.await(`^heddle ready sql=(127\.0\.0\.1:[1-9]\d*) http=(127\.0\.0\.1:[1-9]\d*)$`)
	return served{p, ready[1], ready[2]}
}

func (s served) client(stdin string, args ...string) *process {
	s.t.Helper()
	return start(s.t, stdin, append(args, "--server", s.sqlAddress)...)
}

func (s served) sql(command string) *process {
	s.t.Helper()
	return s.client("", "sql", "-c", command)
}

func file(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "f.sql")
	must(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
