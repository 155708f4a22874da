// Package shell owns "heddle sql": it sends statements to a server and prints the answers for a person.
// It reaches the database only through the PostgreSQL protocol.
package shell

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
)

const help = `End a statement with a semicolon. Ctrl-C cancels one; Ctrl-D leaves.
  \timing   show how long each statement takes, or stop showing it
  \?        show this help
  \q        leave
`

// Shell is one connection and where its answers go.
type Shell struct {
	conn    *pgconn.PgConn
	out     *bufio.Writer
	copyOut io.Writer // out, by a way that is safe if that is a terminal
	notices io.Writer
	timing  bool
}

// New returns a shell that prints results to stdout, and notices to stderr.
func New(conn *pgconn.PgConn, stdout, stderr io.Writer) *Shell {
	return &Shell{conn: conn, out: bufio.NewWriter(stdout), copyOut: terminal.Guard(stdout), notices: stderr}
}

// Commands runs the statements of each text until one fails. COPY FROM STDIN reads all of stdin.
func (s *Shell) Commands(texts []string, stdin io.Reader) error {
	copyData := func(w io.Writer) error {
		_, err := io.Copy(w, stdin)
		return err
	}
	for _, text := range texts {
		if err := s.runAll(script.NewReader(strings.NewReader(text), ""), copyData); err != nil {
			return err
		}
	}
	return nil
}

// Script runs the statements of a file until one fails. COPY FROM STDIN reads the lines that follow it.
func (s *Shell) Script(source io.Reader, name string) error {
	reader := script.NewReader(source, name)
	return s.runAll(reader, reader.CopyData)
}

// Interact runs what a person types at a terminal, until they leave or the connection is lost.
func (s *Shell) Interact(keyboard *os.File, screen io.Writer) error {
	fmt.Fprintln(screen, `Type \? for help.`)
	editor := newEditor(keyboard, screen)
	reader := script.NewReader(editor, "")
	editor.prompt = func() string { return s.prompt(reader.Begun()) }
	copyData := func(w io.Writer) error {
		fmt.Fprintln(screen, `Type the rows, and then \. on a line of its own.`)
		defer func(prompt func() string) { editor.prompt = prompt }(editor.prompt)
		editor.prompt = func() string { return ">> " }
		return reader.CopyData(w)
	}
	for {
		err := s.runAll(reader, copyData)
		if _, failed := errors.AsType[*script.Failure](err); failed && !s.conn.IsClosed() {
			fmt.Fprintln(s.notices, "error:", terminal.EscapeLines(err.Error()))
		} else if !errors.Is(err, errAbandoned) {
			return err
		}
	}
}

// prompt shows, as psql does, whether a statement is begun and whether a transaction is open or has failed.
func (s *Shell) prompt(begun bool) string {
	state := map[byte]string{'T': "*", 'E': "!"}[s.conn.TxStatus()]
	if begun {
		return "heddle-" + state + "> "
	}
	return "heddle=" + state + "> "
}

func (s *Shell) runAll(reader *script.Reader, copyData func(io.Writer) error) error {
	for {
		statement, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF) || statement.Text == `\q`:
			return nil
		case err != nil:
			return err
		}
		if err := errors.Join(s.run(statement, copyData), s.out.Flush()); err != nil {
			return err
		}
	}
}

func (s *Shell) run(statement script.Statement, copyData func(io.Writer) error) error {
	switch {
	case statement.Text == `\?`:
		fmt.Fprint(s.out, help)
	case statement.Text == `\timing`:
		s.timing = !s.timing
		fmt.Fprintln(s.out, map[bool]string{true: "Timing is on.", false: "Timing is off."}[s.timing])
	case strings.HasPrefix(statement.Text, `\`):
		cause := sqlerr.Unsupported("the command %s", strings.Fields(statement.Text)[0])
		return &script.Failure{Statement: statement, Cause: cause.WithHint(`\? lists the commands. psql has more.`)}
	default:
		start := time.Now()
		if err := s.exchange(statement, copyData); err != nil || !s.timing {
			return err
		}
		fmt.Fprintf(s.out, "Time: %.3f ms\n", time.Since(start).Seconds()*1000)
	}
	return nil
}
