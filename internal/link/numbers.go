package link

import (
	"context"
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// A creator that has been restored, or has started afresh under its old name, has forgotten identity numbers that it gave.
// To give one again would write over the far side's row. So until a table has been compared, it asks how far they have got there.

// askNumbers puts that question in a hello.
func (h *hello) askNumbers(c *catalog.Catalog, l *catalog.Link, notes map[string]string) {
	for i, in := range l.Interests {
		r, s := c.Relation(in.Relation), h.Interests[i].Shape
		if !l.Push || r.Kind != catalog.Table || in.Priority != h.Lane || strings.HasPrefix(notes[comparedNote(in)], s.Era+"/") {
			continue
		}
		for _, own := range r.Columns {
			if sequence := c.SequenceOf(own); sequence != nil && own.Name != "" && sequence.Counter.Increment > 0 {
				s.column(own.Name).Last = sequence.Counter.Max
			}
		}
	}
}

// tellNumbers answers it, from the rows that the role may see.
func (w *welcome) tellNumbers(ctx context.Context, s *session.Session, c *catalog.Catalog, l *catalog.Link, h *hello) error {
	for i, in := range l.Interests {
		for _, asked := range h.Interests[i].Shape.Columns {
			own := w.Shapes[i].column(asked.Name)
			if asked.Last == 0 || own == nil || w.Shapes[i].Stream {
				continue
			}
			text := fmt.Sprintf("SELECT coalesce(max(%[1]s), 0)::int8 FROM %s WHERE %[1]s BETWEEN %[3]d AND %d",
				sql.QuoteIdentifier(own.Name), c.Relation(in.Relation).Quoted(), asked.First, asked.Last)
			if err := try(ctx, s, text, func(n int64) { own.Taken = n }); err != nil {
				return err
			}
		}
	}
	return nil
}

// skipNumbers moves the creator's sequences past those that are taken.
func (w *welcome) skipNumbers(ctx context.Context, s *session.Session, c *catalog.Catalog, l *catalog.Link) error {
	for i, in := range l.Interests {
		for _, own := range c.Relation(in.Relation).Columns {
			far, sequence := w.Shapes[i].column(own.Name), c.SequenceOf(own)
			if far == nil || far.Taken == 0 || sequence == nil {
				continue
			}
			text := fmt.Sprintf("SELECT CASE WHEN nextval(%[1]s) < %d THEN setval(%[1]s, %[2]d) END", sql.QuoteLiteral(sequence.Quoted()), far.Taken)
			if err := try(ctx, s, text, func(int64) {}); err != nil {
				return err
			}
		}
	}
	return nil
}

// try runs a query for one number. One that is refused gives none, and must not keep the link down.
func try(ctx context.Context, s *session.Session, text string, yield func(int64)) error {
	err := s.Transact(ctx, func() error {
		p, err := s.Statement(text)
		if err == nil {
			_, err = s.Run(p, nil, func(row []value.Value) error {
				yield(row[0].Int())
				return nil
			})
		}
		return err
	})
	if err != nil && refusal(err) {
		return nil
	}
	return err
}
