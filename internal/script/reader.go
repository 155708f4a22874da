// Package script owns files of SQL: cutting one into statements as it is read, and saying where in it an error
// lies. It runs nothing.
package script

import (
	"errors"
	"io"
	"strings"

	"github.com/heddledb/heddle/internal/sql"
)

const (
	byteOrderMark = "\ufeff"
	// chunkBytes is the least that is asked of the source. Asking for as much again as is pending keeps the cost
	// of a long statement linear.
	chunkBytes = 64 << 10
)

// Statement is one statement of a script, without its semicolon, or one line that starts with a backslash.
type Statement struct {
	Text string
	File string // empty if the script is not a file
	Line int    // on which Text begins, from 1
}

// Reader cuts a script into statements. It reads no further ahead than its source has ready, so it also serves
// pipes and terminals.
type Reader struct {
	source  io.Reader
	file    string
	chunk   []byte
	buffer  strings.Builder
	pending string // the end of buffer that has not been handed out
	line    int    // on which pending begins
	started bool
	ended   bool
}

// NewReader returns a reader of the script in source. Errors will name the file, unless that is empty.
func NewReader(source io.Reader, file string) *Reader {
	return &Reader{source: source, file: file, line: 1}
}

// Next returns the next statement, or io.EOF. If the source fails, what was begun of a statement is dropped.
func (r *Reader) Next() (Statement, error) {
	for {
		text, rest, complete := sql.Cut(r.pending)
		end := len(r.pending) - len(rest)
		start := end - len(text)
		if complete {
			start-- // for the semicolon
		}
		if strings.HasPrefix(text, `\`) {
			text, _, complete = strings.Cut(r.pending[start:], "\n")
			end, text = start+len(text), strings.TrimRight(text, "; \t\r")
		}
		if complete || r.ended && text != "" {
			r.take(start)
			statement := Statement{text, r.file, r.line}
			r.take(end - start)
			return statement, nil
		}
		if r.ended {
			return Statement{}, io.EOF
		}
		if err := r.fill(); err != nil {
			return Statement{}, err
		}
	}
}

// Begun reports whether part of a statement has been read.
func (r *Reader) Begun() bool {
	text, _, _ := sql.Cut(r.pending)
	return text != ""
}

// CopyData writes to w the lines that follow the line of the last statement, up to the end or a line of `\.` alone.
func (r *Reader) CopyData(w io.Writer) error {
	sameLine, err := r.nextLine()
	for line := ""; err == nil; {
		if line, err = r.nextLine(); line == "" || strings.TrimRight(line, "\r\n") == `\.` {
			break
		}
		_, err = io.WriteString(w, line)
	}
	if err == nil && strings.TrimSpace(sameLine) != "" { // more statements, which come after the data
		r.pending = sameLine + r.pending
		r.line--
		r.buffer.Reset()
	}
	return err
}

// nextLine returns the next line with its end, or "" if there is none.
func (r *Reader) nextLine() (string, error) {
	for searched := 0; ; {
		if i := strings.IndexByte(r.pending[searched:], '\n'); i >= 0 {
			return r.take(searched + i + 1), nil
		}
		if searched = len(r.pending); r.ended {
			return r.take(searched), nil
		}
		if err := r.fill(); err != nil {
			return "", err
		}
	}
}

func (r *Reader) take(bytes int) (taken string) {
	taken, r.pending = r.pending[:bytes], r.pending[bytes:]
	r.line += strings.Count(taken, "\n")
	return taken
}

func (r *Reader) fill() error {
	if size := max(chunkBytes, len(r.pending)); len(r.chunk) < size {
		r.chunk = make([]byte, 2*size)
	}
	n, err := r.source.Read(r.chunk)
	if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
		r.pending = ""
		return err
	}
	if r.buffer.Len() != len(r.pending) {
		r.buffer.Reset()
		r.buffer.WriteString(r.pending)
	}
	r.buffer.Write(r.chunk[:n])
	if r.pending = r.buffer.String(); !r.started && len(r.pending) >= len(byteOrderMark) {
		r.pending, r.started = strings.TrimPrefix(r.pending, byteOrderMark), true
	}
	return nil
}
