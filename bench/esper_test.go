package bench

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var esperPath = flag.String("esper", "", "the class path of Esper 9; if it is empty, Maven fetches that")

// esper is a process that runs esper/Peer.java.
type esper struct {
	b       *testing.B
	input   io.Writer
	answers *bufio.Reader
}

func startEsper(b *testing.B, w workload) *esper {
	dir, jars := b.TempDir(), *esperPath
	if jars == "" {
		list := filepath.Join(dir, "jars")
		run(b, "mvn", "-q", "-B", "-f", "esper/pom.xml", "dependency:build-classpath", "-Dmdep.outputFile="+list)
		text, err := os.ReadFile(list)
		must(b, err)
		jars = string(text)
	}
	run(b, "javac", "-cp", jars, "-d", dir, "esper/Peer.java")
	statements := filepath.Join(dir, "statements")
	must(b, os.WriteFile(statements, []byte(strings.Join(w.statements, "\n")), 0o600))

	process := exec.Command("java", "-cp", jars+string(filepath.ListSeparator)+dir, "Peer", w.source, statements)
	process.Stderr = os.Stderr
	input, err := process.StdinPipe()
	must(b, err)
	output, err := process.StdoutPipe()
	must(b, err)
	must(b, process.Start())
	b.Cleanup(func() {
		must(b, input.Close())
		must(b, process.Wait())
	})
	return &esper{b, input, bufio.NewReader(output)}
}

// ask returns the seconds that so many steps take and their outputs, or for none the bytes that Esper holds.
func (e *esper) ask(steps int) (measure, outputs float64) {
	_, err := fmt.Fprintln(e.input, steps)
	must(e.b, err)
	_, err = fmt.Fscanln(e.answers, &measure, &outputs)
	must(e.b, err)
	return measure, outputs
}
