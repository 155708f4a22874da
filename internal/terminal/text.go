// Package terminal owns how text is laid out for people: aligned tables, and a screen that is redrawn in place.
// No control character in the text that it is given reaches the terminal. It knows nothing of SQL.
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

// Is reports whether a stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Escape writes out the characters that a terminal would obey rather than show, as Go does: \n, \x1b, \u202e.
func Escape(text string) string { return escapeExcept(text, "") }

// EscapeLines is Escape for text whose tabs and line breaks are its layout.
func EscapeLines(text string) string { return escapeExcept(text, "\t\n") }

func escapeExcept(text, kept string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for _, r := range text {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(kept, r) {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Guard returns a writer to w that escapes as EscapeLines does if w is a terminal, and otherwise changes nothing.
// Each write must hold whole characters.
func Guard(w io.Writer) io.Writer {
	if Is(w) {
		return guard{w}
	}
	return w
}

type guard struct{ w io.Writer }

func (g guard) Write(p []byte) (int, error) {
	_, err := io.WriteString(g.w, EscapeLines(string(p)))
	return len(p), err
}

// Width is the number of cells that escaped text takes.
func Width(text string) int { return uniseg.StringWidth(text) }

// Clip returns escaped text if it fits in width cells, and otherwise as much of it as fits before an ellipsis.
func Clip(text string, width int) string {
	fits, used := 0, 0
	for rest, state := text, -1; rest != ""; {
		var cells int
		_, rest, cells, state = uniseg.FirstGraphemeClusterInString(rest, state)
		if used += cells; used > width {
			return text[:fits] + "…"
		} else if used < width {
			fits = len(text) - len(rest)
		}
	}
	return text
}
