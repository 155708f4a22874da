package session

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// readDurable takes a durable subscription over. Resuming after a position acknowledges it, whatever
// becomes of the session's own transaction.
func (s *Session) readDurable(r *catalog.Relation, request *engine.Request) (*engine.Reader, error) {
	if !request.Snapshot {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "a durable subscription cannot skip its first result").
			WithHint("Acknowledge the first result once, and it is not sent again.")
	}
	if s.db.cluster != nil && (request.After != nil || !s.settings.localReads) {
		// This node has then also applied every commit that the reader may have had from another.
		if err := s.record(s.db.engine.Takeover(r.ID)); err != nil {
			return nil, err
		}
	}
	if request.After != nil {
		// A position that is not this subscription's acknowledges nothing, and its reader gets a reset.
		if step, _ := s.db.engine.Acknowledgement(r, *request.After); step != nil {
			if err := s.record(*step); err != nil {
				return nil, err
			}
		}
	}
	return s.db.engine.Read(r.ID, request.Options, request.After, s.id)
}

func acknowledgeOptions(statement *sql.Acknowledge) []sql.Option {
	return []sql.Option{{Name: "position", Value: statement.Upto}}
}

// acknowledge takes effect with the transaction, so a reader can store its work and its place together.
func (s *Session) acknowledge(statement *sql.Acknowledge, p *Prepared, args []value.Value) error {
	if err := s.checkWritable("ACKNOWLEDGE"); err != nil {
		return err
	}
	r, err := s.findFor(catalog.Select, statement.Name)
	if err != nil {
		return err
	}
	if r.Noun() != catalog.Subscription {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is not a subscription", r.Name).WithHint("It is a %s.", r.Kind)
	}
	options := option.Read(acknowledgeOptions(statement), p.Params, args)
	text, _ := options.Text("position")
	return s.Acknowledge(r, text)
}
