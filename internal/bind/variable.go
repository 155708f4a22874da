package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// findVariable returns the variable that a name means in this source, or nil.
func (s *scope) findVariable(schema, name string) *catalog.Relation {
	if s.Catalog == nil {
		return nil
	}
	if stored := s.source.stored; stored != nil {
		for _, use := range stored.Uses {
			if r := s.Catalog.Relation(use.ID); use.Schema == schema && use.Name == name && r != nil && r.Variable {
				return r
			}
		}
	} else if r := s.Catalog.Lookup(s.Path, schema, name); r != nil && r.Variable {
		return s.reach(r, 0)
	}
	return nil
}

// variableNames returns the names of the variables on the search path.
func (s *scope) variableNames() (names []string) {
	if s.Catalog == nil {
		return nil
	}
	for _, r := range s.Catalog.Relations() {
		if r.Variable && slices.Contains(s.Path, r.Schema) {
			names = append(names, r.Name)
		}
	}
	return names
}

// variable binds a reference to a variable as the subquery that reads its table. It returns nil if the name means
// none. Columns come first, so the caller has found that it means no column.
func (s *scope) variable(ref *sql.ColumnRef) *expr.Expr {
	r := s.findVariable(ref.Table, ref.Name)
	if r == nil || ref.Schema != "" {
		return nil
	}
	if s.clause.noSubqueries {
		err := sqlerr.New(sqlerr.FeatureNotSupported, "cannot use variable %q in %s", ref.Name, s.clause.name)
		panic(raise(err.WithHint("A variable can change at any time. Write a constant here."), ref.Pos))
	}
	if use := s.source.record(ref.Table, ref.Name, r); use != nil {
		use.Read = append(use.Read, catalog.VariableSlot)
	}
	s.require(catalog.Select, r)
	scan := s.child().scan(r, r.Name)
	e := &expr.Expr{Op: expr.OpScalar, Type: r.Columns[catalog.VariableSlot].Type, Column: scan.Columns[catalog.VariableSlot]}
	e.Query = plan.NewSubquery(s.screened(scan, catalog.Select))
	s.subqueries = put(s.subqueries, e.Query, r.Quoted())
	return e
}

// NewVariable binds the insert of a variable's one row.
func (c Context) NewVariable(r *catalog.Relation) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		return s.returning(s.newInsertion(s.writes(r), sql.TableRef{}, nil).node(oneRow()), nil)
	})
}

// setVariable binds the update of a variable's row. In the new value its name stands for the column of that row,
// which is locked, so that concurrent increments all count.
func (s *scope) setVariable(statement *sql.SetVariable) result {
	name := statement.Name
	r := s.findVariable(name.Schema, name.Name)
	if r == nil {
		err := sqlerr.New(sqlerr.UndefinedObject, "variable %q does not exist", name)
		panic(raise(err.Suggest(name.Name, s.variableNames()), name.Pos))
	}
	s.require(catalog.Update, r)
	scan := s.scan(s.writes(r), r.Name)
	old := s.tableEntry(r, r.Schema, scan.Columns)
	old.columns[catalog.VariableSlot].name = r.Name
	s.entries = []*entry{old}

	column, values := r.Columns[catalog.VariableSlot], exprsOf(old.columns)
	if _, isDefault := statement.Value.(*sql.Default); isDefault {
		values[catalog.VariableSlot] = s.defaultOf(column)
	} else {
		e := s.exprIn(clause{name: "SET VARIABLE"}, statement.Value)
		values[catalog.VariableSlot] = argument(e, column.Type, "SET VARIABLE", statement.Value.Position())
	}
	if old.mentioned {
		s.require(catalog.Select, r)
	}
	row := s.newRow(r, s.rowColumns(r), values, nil)
	return s.returning(&plan.Update{Input: scan, Target: s.target(scan), Row: row}, nil)
}

// notWritable is the error for writing a variable as a table.
func notWritable(verb string, variable *catalog.Relation) *sqlerr.Error {
	return sqlerr.New(sqlerr.WrongObjectType, "cannot %s variable %q", verb, variable.Name).
		WithHint("Use SET VARIABLE %s = ...", sql.QuoteIdentifier(variable.Name))
}
