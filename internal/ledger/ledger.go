// Package ledger owns a connector's account of its work: what it has passed on, and the dead letters that were refused.
// It writes in its caller's transaction, so that the account commits with the position.
package ledger

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

// Letter is a row or a message that has been refused for good. Sinks store it as JSON.
type Letter struct {
	Code    string `json:"code"` // a SQLSTATE, an HTTP status, or the name of a Kafka error
	Error   string `json:"error"`
	Origin  string `json:"origin"` // where it was: a position, or a topic, partition and offset
	Key     []byte `json:"key"`
	Message []byte `json:"message"`
}

// Bury writes letters to a connector's dead-letter stream, within Transact. If it has none, the first is the error.
func Bury(s *session.Session, r *catalog.Relation, letters ...Letter) error {
	if len(letters) == 0 {
		return nil
	}
	stream := s.Catalog().Relation(r.Connector.DeadLetters)
	if stream == nil {
		return letters[0].Stuck()
	}
	insert, err := s.Statement("INSERT INTO " + stream.Quoted() +
		" (connector, failed_at, code, error, origin, key, message, raw) VALUES ($1, now(), $2, $3, $4, $5, $6, $7)")
	for i := 0; i < len(letters) && err == nil; i++ {
		l := letters[i]
		message, raw := legible(string(l.Message)), value.Null
		if !message.IsNull() && message.Str() != string(l.Message) {
			raw = value.String(string(l.Message))
		}
		_, err = s.Run(insert, []value.Value{
			value.String(r.Name), legible(l.Code), legible(l.Error), legible(l.Origin), legible(string(l.Key)), message, raw,
		}, nil)
	}
	if err != nil {
		return fmt.Errorf("a dead letter cannot be written: %w", err)
	}
	return tally(s, r, catalog.DeadLettersNote, len(letters))
}

// Stuck is the error of a connector that has nowhere to put the letter.
func (l Letter) Stuck() error {
	return fmt.Errorf("what is at %s is refused, and no dead_letters option says where to put it: %s (%s)", l.Origin, l.Error, l.Code)
}

// legible replaces the bytes that a text column cannot hold. No text is NULL.
func legible(text string) value.Value {
	if text == "" {
		return value.Null
	}
	const replacement = string(utf8.RuneError)
	return value.String(strings.ReplaceAll(strings.ToValidUTF8(text, replacement), "\x00", replacement))
}

// Advance notes for heddle.connectors, within Transact, that some more rows have been passed on, and up to where.
func Advance(s *session.Session, r *catalog.Relation, rows int, progress string) error {
	if err := s.SetNote(r.ID, catalog.ProgressNote, progress); err != nil {
		return err
	}
	return tally(s, r, catalog.RowsNote, rows)
}

func tally(s *session.Session, r *catalog.Relation, note string, more int) error {
	text, err := s.Note(r.ID, note)
	if err != nil {
		return err
	}
	count, _ := strconv.ParseInt(text, 10, 64) // 0 if there is no note yet
	return s.SetNote(r.ID, note, strconv.FormatInt(count+int64(more), 10))
}
