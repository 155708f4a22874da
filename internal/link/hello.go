package link

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// The purposes of a connection, besides being a lane.
const (
	toDescribe = "describe"
	toWithdraw = "withdraw"
	toDrill    = "drill"
)

// hello is the creator's first message. It has the whole link, whichever lane it opens.
type hello struct {
	Oldest   int    `json:"oldest"` // of the protocols that it speaks
	Protocol int    `json:"protocol"`
	Purpose  string `json:"purpose,omitempty"`
	Site     string `json:"site"`
	Link     string `json:"link"`
	Salt     uint32 `json:"salt"`
	Lane     int    `json:"lane"`
	Renumber bool   `json:"renumber,omitempty"` // the creator has an older link, whose far side keeps the low identity numbers
	catalog.Terms
	Interests []interest `json:"interests"`
}

// interest is one of a link's, with values in place of variables.
type interest struct {
	Schema   string `json:"schema,omitempty"`
	Name     string `json:"name"`
	Where    string `json:"where,omitempty"`
	Priority int    `json:"priority,omitempty"`
	OnDemand bool   `json:"on_demand,omitempty"`
	Shape    shape  `json:"shape"`
}

// welcome is the answer.
type welcome struct {
	Protocol int     `json:"protocol"` // that is to be spoken
	Site     string  `json:"site"`
	Shapes   []shape `json:"shapes"` // for each interest
}

// shape is a relation as one end has it.
type shape struct {
	Stream  bool     `json:"stream,omitempty"`
	Derived bool     `json:"derived,omitempty"` // it is a view, or a stream that has a query
	Columns []column `json:"columns"`
	Key     []string `json:"key,omitempty"`
	// Era changes when what has been compared, or counted by position, must be forgotten.
	Era string `json:"era,omitempty"`
	// Above is the sites that the far side pulls it from, directly or not.
	Above []string `json:"above,omitempty"`

	Time     string        `json:"time,omitempty"` // the column of a stream's event time
	Lateness time.Duration `json:"lateness_nanos,omitempty"`
}

type column struct {
	Name  string `json:"name"`
	OID   uint32 `json:"oid"`
	First int64  `json:"first,omitempty"` // of its identity numbers
	Last  int64  `json:"last,omitempty"`  // of those, if the creator asks which are taken
	Taken int64  `json:"taken,omitempty"` // the highest of them that the far side has

	// These are only for making it anew.
	Type      string `json:"type,omitempty"`
	NotNull   bool   `json:"not_null,omitempty"`
	Default   string `json:"default,omitempty"`
	Generated string `json:"generated,omitempty"`
}

func shapeOf(c *catalog.Catalog, r *catalog.Relation, era string) shape {
	s := shape{Stream: r.Kind == catalog.Stream, Derived: r.Query != nil, Era: era}
	for _, own := range r.Columns {
		if own.Name != "" {
			s.Columns = append(s.Columns, column{Name: own.Name, OID: own.Type.OID()})
			if sequence := c.SequenceOf(own); sequence != nil && !s.Stream {
				s.Columns[len(s.Columns)-1].First = sequence.Counter.Min
			}
		}
	}
	for i := 0; r.Kind == catalog.Table && r.HasPrimaryKey() && i < len(r.Indexes[0].Parts); i++ {
		s.Key = append(s.Key, r.Columns[r.Indexes[0].Parts[i].Slot].Name)
	}
	return s
}

func (s shape) column(name string) *column {
	if i := slices.IndexFunc(s.Columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return &s.Columns[i]
	}
	return nil
}

// shapesOf returns those of a link's interests, at one end.
func shapesOf(e *engine.Engine, c *catalog.Catalog, l *catalog.Link) (shapes []shape) {
	history := e.History()
	for _, in := range l.Interests {
		shapes = append(shapes, shapeOf(c, c.Relation(in.Relation), fmt.Sprintf("%x%s", in.Salt, history)))
	}
	return shapes
}

// greet returns the creator's hello for a lane, as things now are. It is for use within a transaction.
func greet(s *session.Session, e *engine.Engine, r *catalog.Relation, lane int) (*hello, error) {
	c, l := s.Catalog(), r.Link
	if c.Relation(r.ID) != r {
		return nil, errAgain
	}
	h := &hello{Oldest: protocol, Protocol: protocol, Site: s.Site(), Link: nameOf(r), Salt: l.Salt, Lane: lane, Terms: l.Terms}
	var err error
	for i, shape := range shapesOf(e, c, l) {
		in := l.Interests[i]
		where := in.Test(c, func(variable *catalog.Relation) string {
			text, failure := literal(s, variable)
			err = cmp.Or(err, failure)
			return text
		})
		h.Interests = append(h.Interests, interest{in.Schema, in.Name, where, in.Priority, in.OnDemand, shape})
		h.Renumber = h.Renumber || l.Push && slices.ContainsFunc(c.Links(in.Relation), func(other *catalog.Relation) bool {
			return other.ID < r.ID && !other.Link.Accepted() && other.Link.Push && other.Link.Address != l.Address
		})
	}
	return h, err
}

// nameOf is what the far side knows a link by.
func nameOf(r *catalog.Relation) string {
	return strings.TrimPrefix(r.Schema+"."+r.Name, catalog.PublicSchema+".")
}

// literal returns SQL for the value of a variable.
func literal(s *session.Session, variable *catalog.Relation) (text string, err error) {
	p, err := s.Statement("SELECT " + variable.Quoted())
	if err != nil {
		return "", err
	}
	t := variable.Columns[catalog.VariableSlot].Type
	_, err = s.Run(p, nil, func(row []value.Value) error {
		if text = "NULL"; !row[0].IsNull() {
			text = sql.QuoteLiteral(string(value.AppendText(nil, row[0], t, time.UTC)))
		}
		return nil
	})
	return "CAST(" + text + " AS " + t.String() + ")", err
}

// check reports whether the far side can go on with a hello.
func (h *hello) check(site string) error {
	switch {
	case h.Oldest > protocol || h.Protocol < protocol:
		return sqlerr.New(sqlerr.FeatureNotSupported, "it speaks protocol %d of links, and the creator %d to %d", protocol, h.Oldest, h.Protocol).
			WithHint("Upgrade the site that has the older release.")
	case h.Purpose == toDescribe:
	case value.CheckText(h.Site+h.Link) != nil || h.Site == "" || strings.Contains(h.Site, "/") || len(h.Site) > sql.MaxNameBytes || len(h.Link) > 2*sql.MaxNameBytes+1:
		return violation("it has no fit name")
	case h.Site == site:
		return sqlerr.New(sqlerr.DuplicateObject, "both ends of the link are called %q", site).WithHint("Give each site its own --site.")
	}
	return nil
}
