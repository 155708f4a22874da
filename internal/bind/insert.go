package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// insertion is an INSERT on its way to being a plan.
type insertion struct {
	*scope
	table   *catalog.Relation
	row     *entry
	targets []sql.ColumnTarget
	slots   []int        // of the targets
	values  []*expr.Expr // by slot; nil where none is given
}

func (s *scope) newInsertion(table *catalog.Relation, ref sql.TableRef, targets []sql.ColumnTarget) *insertion {
	in := &insertion{scope: s, table: table, targets: targets, values: make([]*expr.Expr, len(table.Columns))}
	in.row = s.writtenEntry(table, ref, s.rowColumns(table))
	taken := make([]*sql.ColumnTarget, len(table.Columns))
	for i, target := range targets {
		slot := slotOf(in.row, target.Name)
		if before := taken[slot]; before != nil && (before.Indexes == nil || target.Indexes == nil) {
			fail(target.Name.Pos, sqlerr.DuplicateColumn, "column %q specified more than once", target.Name.Text)
		}
		in.slots, taken[slot] = append(in.slots, slot), &targets[i]
	}
	for slot, c := range table.Columns {
		if targets == nil && c.Name != "" {
			in.slots = append(in.slots, slot)
		}
	}
	return in
}

func (s *scope) insert(statement *sql.Insert) result {
	table := s.writes(s.insertable(statement.Table.QualifiedName, "insert into"))
	in := s.newInsertion(table, statement.Table, statement.Columns)
	input := oneRow()
	if q := statement.Query; q != nil {
		values, plain := q.Body.(*sql.Values)
		if plain && q.With == nil && q.OrderBy == nil && q.Limit == nil && q.Offset == nil && q.Locking == nil {
			input = in.fromValues(values)
		} else {
			r := s.query(q)
			input = in.take(r.node, exprsOf(r.columns), func(int) int { return q.Pos })
		}
	}
	node := in.complete(input, statement)
	s.entries = []*entry{in.row}
	rows := s.returning(node, statement.Returning)
	s.secure(node, in.row.mentioned || namesKey(statement.OnConflict))
	return rows
}

// complete returns the Insert for a statement whose values have been taken.
func (in *insertion) complete(input plan.Node, statement *sql.Insert) *plan.Insert {
	in.applyIdentityRules(statement)
	node := in.node(input)
	if statement.OnConflict != nil {
		node.OnConflict = in.onConflict(statement, node.Row.Columns)
	}
	return node
}

// take gives each target a value over the rows of input, or its default if the value is nil.
func (in *insertion) take(input plan.Node, values []*expr.Expr, position func(place int) int) plan.Node {
	in.checkWidth(len(values), position(0))
	for place, e := range values {
		slot := in.slots[place]
		switch c := in.table.Columns[slot]; {
		case e == nil:
		case in.targets == nil || in.targets[place].Indexes == nil:
			in.values[slot] = assign(e, c, position(place))
		case in.values[slot] == nil:
			in.values[slot] = in.assignPart(null(c.Type), e, c, in.targets[place])
		default:
			in.values[slot] = in.assignPart(in.values[slot], e, c, in.targets[place])
		}
	}
	return input
}

func (in *insertion) checkWidth(width, position int) {
	if width > len(in.slots) {
		fail(position, sqlerr.SyntaxError, "INSERT has more expressions than target columns")
	} else if width < len(in.targets) {
		fail(in.targets[width].Name.Pos, sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
}

// fromValues binds the VALUES of an INSERT, where each cell is converted on its own and may be DEFAULT.
func (in *insertion) fromValues(values *sql.Values) plan.Node {
	in.clause = clause{name: "VALUES", sets: len(values.Rows) == 1}
	rows := in.rows(values, func(e sql.Expr) *expr.Expr {
		if _, isDefault := e.(*sql.Default); isDefault {
			return nil
		}
		return in.expr(e)
	})
	position := func(row, place int) int { return values.Rows[row][min(place, len(values.Rows[row])-1)].Position() }
	inFirstRow := func(place int) int { return position(0, place) }
	if len(rows) == 1 {
		p := in.project(oneRow())
		replaceAll(rows[0], p.lift)
		return in.take(p.done(), rows[0], inFirstRow)
	}
	in.checkWidth(len(rows[0]), values.Pos)
	node, given := &plan.Values{Rows: rows}, make([]*expr.Expr, len(rows[0]))
	for place := range given {
		c := in.table.Columns[in.slots[place]]
		if in.targets != nil && in.targets[place].Indexes != nil && c.Type.Array {
			c = catalog.Column{Name: c.Name, Type: c.Type.Element()}
		}
		node.Columns = append(node.Columns, in.newColumn(c.Name, c.Type))
		fallback := null(c.Type) // a column that is DEFAULT throughout is not read
		if slices.ContainsFunc(rows, func(row []*expr.Expr) bool { return row[place] != nil }) {
			given[place], fallback = in.plan.Ref(node.Columns[place]), nil
		}
		for i, row := range rows {
			if row[place] != nil {
				row[place] = assign(row[place], c, position(i, place))
				continue
			} else if fallback == nil {
				fallback = in.defaultExpr(c)
			}
			row[place] = fallback
		}
	}
	return in.take(node, given, inFirstRow)
}

func (in *insertion) applyIdentityRules(statement *sql.Insert) {
	for slot, c := range in.table.Columns {
		switch {
		case in.values[slot] == nil:
		case statement.OverridingUser && c.Sequence != 0:
			in.values[slot] = nil
		case c.Generated != nil:
			panic(raise(generatedError("cannot insert a non-DEFAULT value into column %q", c), 0))
		case c.Always && !statement.OverridingSystem:
			err := generatedError("cannot insert a non-DEFAULT value into column %q", c)
			panic(raise(err.WithHint("Use OVERRIDING SYSTEM VALUE to override."), 0))
		}
	}
}

func generatedError(message string, c catalog.Column) *sqlerr.Error {
	err := sqlerr.New(sqlerr.GeneratedAlways, message, c.Name)
	if c.Generated != nil {
		return err.WithDetail("Column %q is a generated column.", c.Name)
	}
	return err.WithDetail("Column %q is an identity column defined as GENERATED ALWAYS.", c.Name)
}

// node returns the Insert, with defaults for the columns that have no value.
func (in *insertion) node(input plan.Node) *plan.Insert {
	columns := make([]expr.ColumnID, len(in.values))
	for slot, c := range in.table.Columns {
		if columns[slot] = in.row.columns[slot].expr.Column; in.values[slot] == nil {
			in.values[slot] = in.defaultOf(c)
		}
	}
	return &plan.Insert{Input: input, Table: in.table, Row: in.newRow(in.table, columns, in.values, nil)}
}

// CopyFrom binds COPY FROM as an insert of supplied rows, and returns with it the fields of those.
func (c Context) CopyFrom(statement *sql.Copy) (bound *plan.Statement, supplied []value.Field, err error) {
	bound, err = c.bind(func(s *scope) result {
		var targets []sql.ColumnTarget
		for _, name := range statement.Columns {
			targets = append(targets, sql.ColumnTarget{Name: name})
		}
		table := s.writes(s.insertable(statement.Table, "copy to"))
		in := s.newInsertion(table, sql.TableRef{}, targets)
		input, row := &plan.Supplied{}, &entry{name: table.Name, schema: table.Schema}
		for place, slot := range in.slots {
			if c := table.Columns[slot]; c.Generated == nil {
				id := s.newColumn(c.Name, c.Type)
				input.Columns, in.values[slot] = append(input.Columns, id), s.plan.Ref(id)
				supplied = append(supplied, s.plan.Columns[id])
			} else if targets != nil {
				fail(targets[place].Name.Pos, sqlerr.InvalidColumnReference, "column %q is a generated column", c.Name)
			}
		}
		row.columns = s.columnsOf(input.Columns)
		s.entries = []*entry{row}
		test := s.condition(clause{name: "COPY FROM WHERE conditions", noSubqueries: true}, "WHERE", statement.Where)
		node := in.node(filter(input, test))
		s.secure(node, false)
		return s.returning(node, nil)
	})
	return bound, supplied, err
}

// Refill binds the insert that carries a table's rows over to its new definition. It is supplied every slot of
// the old one. New slots take their defaults. A slot in convert takes the value of its expression over the old
// row or, if that is nil, its old value assigned to the new type.
func (c Context) Refill(was, table *catalog.Relation, convert map[int]sql.Expr) (*plan.Statement, error) {
	return c.bind(func(s *scope) result {
		s.plan.Writes = []catalog.ID{table.ID}
		in := s.newInsertion(table, sql.TableRef{}, nil)
		input := &plan.Supplied{Columns: s.rowColumns(was)}
		s.entries = []*entry{s.writtenEntry(was, sql.TableRef{}, input.Columns)}
		for slot, id := range input.Columns {
			e, c := s.plan.Ref(id), table.Columns[slot]
			if using := convert[slot]; using != nil {
				e = s.exprIn(clause{name: "transform expressions", noSubqueries: true}, using)
			}
			if c.Name != "" || c.Sequence != 0 || c.Stamp() || table.Versions != nil && slot == table.Versions.Slot {
				in.values[slot] = assign(e, c, 0)
			}
		}
		node := in.node(input)
		node.Row.Hooks = nil // they are the same rows
		return s.returning(node, nil)
	})
}
