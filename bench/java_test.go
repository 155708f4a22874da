package bench

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// javaProgram is the Java sources of a directory, compiled against the jars that its pom.xml names.
type javaProgram struct{ classPath string }

// compileJava has Maven fetch the jars, unless it is given their class path.
func compileJava(b *testing.B, directory, jars string) javaProgram {
	classes := b.TempDir()
	if jars == "" {
		list := filepath.Join(classes, "jars")
		run(b, "mvn", "-q", "-B", "-f", filepath.Join(directory, "pom.xml"), "dependency:build-classpath", "-Dmdep.outputFile="+list)
		text, err := os.ReadFile(list)
		must(b, err)
		jars = string(text)
	}
	sources, err := filepath.Glob(filepath.Join(directory, "*.java"))
	must(b, err)
	run(b, "javac", append([]string{"-proc:none", "-cp", jars, "-d", classes}, sources...)...)
	return javaProgram{jars + string(filepath.ListSeparator) + classes}
}

// javaProcess answers each line of its input with one of its output, and ends with its input.
type javaProcess struct {
	b       *testing.B
	pid     int
	input   io.Writer
	answers *bufio.Reader
}

// start takes Java's options, the main class and its arguments.
func (p javaProgram) start(b *testing.B, args ...string) *javaProcess {
	process := exec.Command("java", append([]string{"-cp", p.classPath}, args...)...)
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
	return &javaProcess{b, process.Process.Pid, input, bufio.NewReader(output)}
}

// ask scans the words of the answer into some pointers.
func (p *javaProcess) ask(question any, answer ...any) {
	_, err := fmt.Fprintln(p.input, question)
	must(p.b, err)
	_, err = fmt.Fscanln(p.answers, answer...)
	must(p.b, err)
}
