package terminal

import (
	"cmp"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// FrameInterval is the time between two drawings of a screen: quick enough to look live, slow enough to read.
const FrameInterval = 100 * time.Millisecond

const (
	enterScreen = "\x1b[?1049h\x1b[?25l" // switch to the alternate screen and hide the cursor
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	goHome      = "\x1b[H"
	clearLine   = "\x1b[K"
	clearBelow  = "\x1b[J"
)

// Screen takes over a terminal until it is closed, and then gives back what was on it.
type Screen struct {
	file  *os.File
	frame string
}

// OpenScreen returns the screen of w, or nil if w is not a terminal.
func OpenScreen(w io.Writer) *Screen {
	if !Is(w) {
		return nil
	}
	_, _ = io.WriteString(w, enterScreen) // Draw reports a terminal that has gone
	return &Screen{file: w.(*os.File)}
}

// Size returns the screen's size in cells as it is now, or the classic one if the terminal does not say.
func (s *Screen) Size() (width, height int) {
	width, height, _ = term.GetSize(int(s.file.Fd()))
	return cmp.Or(max(width, 0), 80), cmp.Or(max(height, 0), 24)
}

// Draw replaces what is shown with as much of the lines as fits.
func (s *Screen) Draw(lines []string) error {
	width, height := s.Size()
	shown := make([]string, min(len(lines), height))
	for i := range shown {
		shown[i] = Clip(Escape(lines[i]), width-1) // clearing from the last cell would erase it
	}
	frame := goHome + strings.Join(shown, clearLine+"\r\n") + clearBelow // the terminal may be raw
	if frame == s.frame {
		return nil
	}
	s.frame = frame
	_, err := s.file.WriteString(frame)
	return err
}

// Close restores the terminal.
func (s *Screen) Close() error {
	_, err := s.file.WriteString(leaveScreen)
	return err
}
