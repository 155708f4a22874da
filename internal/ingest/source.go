package ingest

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// maxRecordBytes is far more than an event needs, and stops an unclosed quote from swallowing the input.
	maxRecordBytes = 1 << 20
	// chunkBytes is how far a parser reads ahead, and so how far past the limit a record may get unnoticed.
	chunkBytes = 16 << 10
)

var errRecordSize = sqlerr.New(sqlerr.ProgramLimitExceeded, "a record is longer than %d MB", maxRecordBytes>>20).
	WithHint("A quote or a bracket may not be closed.")

// source gives an input as UTF-8 whose lines end in \n, and fails rather than give one record too much of it.
type source struct {
	decoded io.Reader
	allowed int // bytes, until the next record starts
	afterCR bool
	err     error // lasts, because a bufio.Reader reports an error only once
}

func newSource(input io.Reader) *source {
	return &source{decoded: transform.NewReader(input, unicode.BOMOverride(transform.Nop)), allowed: maxRecordBytes}
}

func (s *source) startRecord() { s.allowed = maxRecordBytes }

func (s *source) Read(p []byte) (n int, _ error) {
	for n == 0 && s.err == nil && len(p) > 0 {
		if s.allowed < 0 {
			s.err = errRecordSize
			break
		}
		n, s.err = s.decoded.Read(p[:min(len(p), chunkBytes)])
		n = s.unifyLineEnds(p[:n])
		s.allowed -= n
	}
	return n, s.err
}

// unifyLineEnds turns \r\n and \r into \n, in place, and returns the new length.
func (s *source) unifyLineEnds(text []byte) (n int) {
	if !s.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return len(text)
	}
	for _, c := range text {
		second := s.afterCR && c == '\n'
		if s.afterCR = c == '\r'; s.afterCR {
			c = '\n'
		}
		if !second {
			text[n] = c
			n++
		}
	}
	return n
}
