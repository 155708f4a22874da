package session

import (
	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (s *Session) setVariable(p *Prepared, args []value.Value, client Client) (Outcome, error) {
	_, err := s.run("SET", p, args, client)
	return tag("SET", err)
}

// namesVariable reports whether the name in a plain SET or RESET is that of a variable. Settings come first.
func (s *Session) namesVariable(name string) bool {
	r := s.txn.Catalog().Lookup(s.searchPath(), "", name)
	if r == nil || !r.Variable {
		return false
	}
	_, err := s.setting(name)
	return err != nil
}

// assignVariable is plain SET or RESET for a variable, which reads the value as text of its type.
func (s *Session) assignVariable(setting sql.Setting, local bool) error {
	statement := &sql.SetVariable{Name: sql.QualifiedName{Node: setting.Node, Name: setting.Name}, Value: &sql.Default{}}
	switch {
	case local:
		return sqlerr.Unsupported("SET LOCAL of a variable").At(setting.Pos).
			WithDetail("A variable has one value for all connections.")
	case len(setting.Values) > 1:
		return sqlerr.New(sqlerr.InvalidParameterValue, "SET %s takes only one argument", setting.Name)
	case len(setting.Values) == 1:
		statement.Value = &sql.Literal{Kind: sql.StringLiteral, Text: setting.Values[0]}
	}
	_, err := s.runPlan(func(binder bind.Context) (*plan.Statement, error) { return binder.Statement(statement) }, nil, nil)
	return err
}
