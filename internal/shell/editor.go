package shell

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxLineCharacters is where package term stops taking keys, without a word.
const maxLineCharacters = 4096

var (
	errAbandoned = errors.New("abandoned with Ctrl-C")
	errLongLine  = &script.Failure{Cause: sqlerr.New(sqlerr.ProgramLimitExceeded,
		"a typed line must be shorter than %d characters", maxLineCharacters).WithHint("Break it, or use -f.")}
)

// editor reads lines from a terminal, with editing and history. The terminal is raw only while a line is typed,
// so Ctrl-C during a statement is a signal.
type editor struct {
	keys   *keys
	line   *term.Terminal
	prompt func() string
	typed  strings.Reader
}

func newEditor(keyboard *os.File, screen io.Writer) *editor {
	k := &keys{file: keyboard, Writer: screen}
	return &editor{keys: k, line: newLine(k)}
}

func newLine(k *keys) *term.Terminal {
	line := term.NewTerminal(k, "")
	// A tab would be dropped, but it parts the words of pasted SQL and the columns of COPY.
	line.AutoCompleteCallback = func(text string, at int, key rune) (string, int, bool) {
		return text[:at] + "\t" + text[at:], at + 1, key == '\t'
	}
	return line
}

func (e *editor) Read(p []byte) (int, error) {
	if e.typed.Len() == 0 {
		line, err := e.readLine()
		if err != nil {
			return 0, err
		}
		e.typed.Reset(line + "\n")
	}
	return e.typed.Read(p)
}

func (e *editor) readLine() (string, error) {
	descriptor := int(e.keys.file.Fd())
	cooked, err := term.MakeRaw(descriptor)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(descriptor, cooked) }()
	if width, height, err := term.GetSize(descriptor); err == nil && width > 0 {
		_ = e.line.SetSize(width, height)
	}
	e.line.SetPrompt(e.prompt())
	line, err := e.line.ReadLine()
	if err != nil {
		_, _ = io.WriteString(e.keys, "\r\n")
		history := e.line.History
		e.line = newLine(e.keys) // the only way to drop a half-typed line
		e.line.History = history
	} else if utf8.RuneCountInString(line) >= maxLineCharacters {
		err = errLongLine
	}
	return line, err
}

// keys is the terminal as package term uses it. Left to itself, that would take Ctrl-C for the end of input.
type keys struct {
	file *os.File
	io.Writer
}

func (k *keys) Read(p []byte) (int, error) {
	const controlC = 3
	n, err := k.file.Read(p)
	if bytes.IndexByte(p[:n], controlC) >= 0 {
		return 0, errAbandoned
	}
	return n, err
}
