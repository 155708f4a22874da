package terminal

import (
	"cmp"
	"io"
	"os"

	"golang.org/x/term"
)

// StatusLine is the last line of a terminal, redrawn in place. On anything else it writes nothing.
type StatusLine struct {
	file  *os.File // nil if it is no terminal
	drawn bool
}

// NewStatusLine returns the status line of w.
func NewStatusLine(w io.Writer) *StatusLine {
	if !Is(w) {
		return new(StatusLine)
	}
	return &StatusLine{file: w.(*os.File)}
}

// Draw replaces the line with as much of text as fits.
func (s *StatusLine) Draw(text string) {
	if s.file != nil {
		width, _, _ := term.GetSize(int(s.file.Fd()))
		_, _ = s.file.WriteString("\r" + Clip(Escape(text), cmp.Or(max(width, 0), 80)-1) + clearLine)
		s.drawn = true
	}
}

// Clear takes the line away until the next Draw.
func (s *StatusLine) Clear() {
	if s.drawn {
		_, _ = s.file.WriteString("\r" + clearLine)
		s.drawn = false
	}
}

// Above returns a writer to w that clears the line first if w is a terminal too.
func (s *StatusLine) Above(w io.Writer) io.Writer { return above{s, w} }

type above struct {
	line *StatusLine
	w    io.Writer
}

func (a above) Write(p []byte) (int, error) {
	if Is(a.w) {
		a.line.Clear()
	}
	return a.w.Write(p)
}
