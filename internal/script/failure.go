package script

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
)

// excerptCharacters is how much of a long line is shown on each side of an error.
const excerptCharacters = 60

// secretive finds a statement that may hold a password, even if it is misspelt. None of its text is shown.
var secretive = regexp.MustCompile(`(?is)\b(password|(create|alter)\s+(role|user|group)|(create|alter|replace)\s+(source|sink|foreign))\b.*['"$]`)

// Failure is an error of a statement. Its text is for a person, and may have several lines.
type Failure struct {
	Statement Statement
	Cause     *sqlerr.Error
}

func (f *Failure) Unwrap() error { return f.Cause }

func (f *Failure) Error() string {
	before, after := f.split()
	line := f.Statement.Line + strings.Count(before, "\n")
	text := f.Cause.Error()
	if f.Statement.File != "" {
		text = fmt.Sprintf("%s:%d: %s", f.Statement.File, line, text)
	}
	if f.Cause.Position > 0 && !secretive.MatchString(f.Statement.Text) {
		text += "\n" + caret(before, after)
	}
	return text + Advice(f.Cause)
}

// Advice returns what an error says beyond its message, with a line break before each part.
func Advice(e *sqlerr.Error) (text string) {
	for _, part := range [][2]string{{"Detail", e.Detail}, {"Hint", e.Hint}, {"Where", e.Where}} {
		if part[1] != "" {
			text += "\n" + part[0] + ": " + part[1]
		}
	}
	return text
}

// split cuts the statement where the error is, or at its start.
func (f *Failure) split() (before, after string) {
	at := min(max(f.Cause.Position-1, 0), len(f.Statement.Text))
	return f.Statement.Text[:at], f.Statement.Text[at:]
}

// caret returns the line on which before ends and after begins, over a line that points there.
func caret(before, after string) string {
	after, _, _ = strings.Cut(after, "\n")
	left, right := []rune(before[strings.LastIndexByte(before, '\n')+1:]), []rune(strings.TrimSuffix(after, "\r"))
	if len(left) > excerptCharacters {
		left = append([]rune("…"), left[len(left)-excerptCharacters:]...)
	}
	if len(right) > excerptCharacters {
		right = append(right[:excerptCharacters], '…')
	}
	show := func(part []rune) string { return terminal.Escape(strings.ReplaceAll(string(part), "\t", " ")) }
	return "  " + show(left) + show(right) + "\n  " + strings.Repeat(" ", terminal.Width(show(left))) + "^"
}
