package session

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// host is a Session as an expr.Host.
type host Session

func (h *host) session() *Session { return (*Session)(h) }

func (h *host) TransactionTime() time.Time { return h.began }
func (h *host) StatementTime() time.Time   { return h.statementTime }
func (h *host) ClockTime() time.Time       { return h.session().now() }
func (h *host) Random() uint64             { return rand.Uint64() }
func (h *host) User() string               { return h.session().standing().actor.User }
func (h *host) SessionUser() string        { return h.session().standing().actor.SessionUser }
func (h *host) Database() string           { return h.database }
func (h *host) ProcessID() int32           { return h.id }

func (*host) Parameters() []expr.Parameter {
	all := make([]expr.Parameter, len(parameters))
	for i, p := range parameters {
		all[i] = expr.Parameter{Name: p.name, Initial: p.initial, Fixed: p.parse == nil}
	}
	return all
}

func (h *host) Setting(name string) (string, error) { return h.session().setting(name) }

func (h *host) Set(name, text string, local bool) error {
	if h.id == 0 { // the session is the database's own, and serves all rules
		return sqlerr.Unsupported("changing a setting from a rule")
	}
	if h.txn.Visiting() != 0 {
		return txn.Confined("change a setting")
	}
	if h.deputy != nil {
		h.deputy.reply.Changes = append(h.deputy.reply.Changes, settingChange{name, text, local})
	}
	return h.session().change(name, text, local)
}

func (h *host) Sleep(d time.Duration) error { return bell.Sleep(h.ctx, d) }

func (h *host) SearchPath() []string {
	c := h.txn.Catalog()
	return slices.DeleteFunc(slices.Clone(h.session().searchPath()), func(name string) bool { return !c.HasSchema(name) })
}

func (h *host) NextValue(name string) (int64, error) {
	sequence, err := h.sequenceFor(name, catalog.Usage|catalog.Update)
	if err == nil {
		err = h.session().checkWritable("nextval()")
	}
	if err != nil {
		return 0, err
	}
	return h.txn.NextValue(sequence)
}

func (h *host) SetValue(name string, n int64, called bool) error {
	sequence, err := h.sequenceFor(name, catalog.Update)
	if err == nil {
		err = h.session().checkWritable("setval()")
	}
	if err != nil {
		return err
	}
	return h.txn.SetValue(h.ctx, sequence, n, called)
}

func (h *host) CurrentValue(name string) (int64, error) {
	id, what := h.txn.Drawn.Latest, "lastval"
	if name != "" {
		sequence, err := h.sequenceFor(name, catalog.Usage|catalog.Select)
		if err != nil {
			return 0, err
		}
		id, what = sequence.ID, "currval of sequence "+sql.QuoteIdentifier(sequence.Name)
	}
	n, ok := h.txn.Drawn.Values[id]
	if !ok {
		return 0, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s is not yet defined in this session", what)
	}
	return n, nil
}

func (h *host) SerialSequence(table, column string) (string, error) {
	r, err := h.relation(table, catalog.Table)
	if err != nil {
		return "", err
	}
	slot := r.Slot(column)
	if slot < 0 {
		return "", sqlerr.New(sqlerr.UndefinedColumn, "column %q of relation %q does not exist", column, r.Name)
	}
	sequence := h.txn.Catalog().Relation(r.Columns[slot].Sequence)
	if sequence == nil {
		return "", nil
	}
	return sequence.Quoted(), nil
}

// sequenceFor is relation for one on which the user needs any of some privileges. Its name may be known only as a
// statement runs, so binding has not checked them.
func (h *host) sequenceFor(name string, privileges catalog.Privilege) (*catalog.Relation, error) {
	r, err := h.relation(name, catalog.Sequence)
	if err == nil {
		err = h.session().standing().rights.Check(privileges, r)
	}
	return r, err
}

// relation finds what a function's argument names.
func (h *host) relation(text string, kind catalog.Kind) (*catalog.Relation, error) {
	parts, err := splitNames(text, '.')
	if err != nil || len(parts) == 0 || len(parts) > 2 {
		return nil, sqlerr.New(sqlerr.InvalidName, "invalid name syntax: %q", text)
	}
	name := sql.QualifiedName{Name: parts[len(parts)-1]}
	if len(parts) == 2 {
		name.Schema = parts[0]
	}
	r, err := h.session().Find(name)
	if err == nil && r.Kind != kind {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a %s", r.Name, kind)
	}
	return r, err
}
