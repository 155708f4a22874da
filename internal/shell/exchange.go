package shell

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/terminal"
)

const (
	// cancelTimeout gives up on a server that does not take a request to cancel.
	cancelTimeout = 5 * time.Second
	// copyMessageBytes is how much of the data of a COPY travels together.
	copyMessageBytes = 64 << 10
)

// exchange sends a statement and prints its answer. It reads messages itself because only the answer tells
// whether the statement gives rows, takes them, or never ends.
func (s *Shell) exchange(statement script.Statement, copyData func(io.Writer) error) error {
	defer s.cancelOnInterrupt()()
	var rows *result
	var failure error
	tagged := true
	err := s.send(&pgproto3.Query{String: statement.Text})
	for err == nil {
		var message pgproto3.BackendMessage
		message, err = s.conn.ReceiveMessage(context.Background())
		switch m := message.(type) {
		case *pgproto3.RowDescription:
			rows = newResult(s.out, m.Fields)
		case *pgproto3.DataRow:
			if err := rows.add(m.Values, s.conn.Frontend().ReadBufferLen() == 0); err != nil {
				return err
			}
		case *pgproto3.CopyInResponse:
			err = s.copyIn(copyData)
		case *pgproto3.CopyOutResponse:
			tagged = false // the output is the data and nothing else
		case *pgproto3.CopyData:
			if _, err := s.copyOut.Write(m.Data); err != nil {
				return err
			}
		case *pgproto3.CommandComplete:
			if rows != nil {
				rows.finish()
			} else if tagged {
				fmt.Fprintln(s.out, terminal.Escape(string(m.CommandTag)))
			}
		case *pgproto3.NoticeResponse:
			fmt.Fprintln(s.notices, terminal.EscapeLines(strings.ToLower(m.Severity)+": "+m.Message))
		case *pgproto3.ErrorResponse:
			failure = remote.Failure(statement, pgconn.ErrorResponseToPgError(m))
			if rows != nil && rows.endless {
				rows.print()
			}
		case *pgproto3.ReadyForQuery:
			return failure
		}
	}
	return cmp.Or(failure, remote.Failure(statement, err))
}

func (s *Shell) send(message pgproto3.FrontendMessage) error {
	s.conn.Frontend().Send(message)
	return s.conn.Frontend().Flush()
}

func (s *Shell) copyIn(copyData func(io.Writer) error) error {
	data := bufio.NewWriterSize(copyWriter{s}, copyMessageBytes)
	if err := cmp.Or(copyData(data), data.Flush()); err != nil {
		return s.send(&pgproto3.CopyFail{Message: err.Error()})
	}
	return s.send(&pgproto3.CopyDone{})
}

type copyWriter struct{ shell *Shell }

func (w copyWriter) Write(p []byte) (int, error) {
	return len(p), w.shell.send(&pgproto3.CopyData{Data: p})
}

// cancelOnInterrupt has the next Ctrl-C cancel the running statement; one more ends the process as usual.
// Once stop has returned, no cancellation can reach a later statement.
func (s *Shell) cancelOnInterrupt() (stop func()) {
	interrupts, stopped := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(interrupts, os.Interrupt)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-stopped:
			signal.Stop(interrupts)
		case <-interrupts:
			signal.Stop(interrupts)
			fmt.Fprintln(s.notices) // after the ^C that the terminal echoed
			ctx, cancel := context.WithTimeout(context.Background(), cancelTimeout)
			defer cancel()
			if err := s.conn.CancelRequest(ctx); err != nil {
				fmt.Fprintln(s.notices, "could not cancel:", err)
			}
		}
	})
	return func() {
		close(stopped)
		watcher.Wait()
	}
}
