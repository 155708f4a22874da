package link

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// lostConflict is why a write was undone that nobody rejected.
const lostConflict = string(sqlerr.SerializationFailure) + "it conflicted with another site's write, which was kept"

// whyOf returns an error, which may be nil, as a version carries it.
func whyOf(err error) string {
	if err == nil {
		return ""
	}
	cause := sqlerr.From(err)
	why := strings.ReplaceAll(string(cause.Code)+cause.Message, "\x00", "")
	return strings.ToValidUTF8(why[:min(len(why), maxWhyBytes)], "")
}

// park records in heddle.conflicts a write that did not stand, and what stands in its place. To do so twice is harmless.
func (s *store) park(c change, kept state, why string) error {
	origin, op := c.version.Origin, "write"
	if why = cmp.Or(why, lostConflict); c.stream() {
		op = "event"
	} else if c.content() == nil {
		op = "delete"
	}
	var documents [3]value.Value
	for i, values := range [][]value.Value{c.key(), c.content(), kept.values} {
		var err error
		if documents[i], err = s.document(c.cargo, values); err != nil {
			return err
		}
	}
	writtenAt, writer := value.Null, value.Null
	if origin.Time > 1 {
		writtenAt = value.Instant(time.UnixMicro(origin.Time))
	}
	if c.version.Writer != "" {
		writer = value.String(c.version.Writer)
	}
	id := value.String(fmt.Sprintf("%016x", xxhash.Sum64(fmt.Append(nil, c.ID, origin, value.Pack(c.key()...)))))
	was, err := s.Lock(catalog.ConflictsID, value.Pack(id))
	if err != nil || was != "" {
		return err
	}
	return s.Put(catalog.ConflictsID, "", value.Pack(
		id, value.Instant(s.Now()), value.String(s.record.Name), value.String(c.Name), value.String(op),
		documents[0], documents[1], documents[2], writer, writtenAt, value.String(cmp.Or(origin.Site, s.site)),
		value.String(why[:codeBytes]), value.String(why[codeBytes:])))
}

// document returns the first values of a row as jsonb, or NULL if there are none.
func (s *store) document(g *cargo, values []value.Value) (document value.Value, err error) {
	if len(values) == 0 {
		return value.Null, nil
	}
	targets := make([]string, len(values))
	for i := range targets {
		targets[i] = fmt.Sprintf("$%d AS %s", i+1, sql.QuoteIdentifier(g.column(i).Name))
	}
	text := `SELECT to_jsonb("the row") FROM (SELECT ` + strings.Join(targets, ", ") + `) AS "the row"`
	p, err := s.prepared(fmt.Sprint(g.number, text), text, g.types(len(values))...)
	if err != nil {
		return value.Null, err
	}
	_, err = s.Run(p, values, func(row []value.Value) error {
		document = row[0]
		return nil
	})
	return document, err
}
