package bind

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxFromItems bounds one FROM clause, as every name is looked for in each of its items.
const maxFromItems = 1000

// oneRow returns what a SELECT without FROM reads.
func oneRow() plan.Node { return &plan.Values{Rows: [][]*expr.Expr{nil}} }

// from binds a list of items, adds their entries to the scope, and returns their product with input, which
// may be nil.
func (s *scope) from(input plan.Node, items []sql.FromItem) plan.Node {
	for _, item := range items {
		node, entries := s.fromItem(item)
		checkDistinctNames(s.entries, entries, item.Position())
		s.entries = append(s.entries, entries...)
		if input != nil {
			node = &plan.Join{Left: input, Right: node}
		}
		input = node
	}
	if input == nil {
		return oneRow()
	}
	return input
}

// fromItem binds an item. The scope's entries are those to its left, which it may read if it is lateral.
func (s *scope) fromItem(item sql.FromItem) (plan.Node, []*entry) {
	if len(s.known) >= maxFromItems {
		fail(item.Position(), sqlerr.StatementTooComplex, "FROM has more than %d items", maxFromItems)
	}
	var node plan.Node
	var e *entry
	switch item := item.(type) {
	case *sql.Join:
		return s.join(item)
	case *sql.Windowed:
		return s.windowed(item)
	case *sql.PatternTable:
		return s.patternTable(item)
	case *sql.Recognize:
		node, e = s.recognize(item)
	case *sql.TableRef:
		node, e = s.tableRef(item)
	case *sql.DerivedTable:
		node, e = s.derivedTable(item)
	case *sql.FunctionTable:
		node, e = s.functionTable(item)
	}
	return node, []*entry{e}
}

func checkDistinctNames(left, right []*entry, position int) {
	for _, b := range right {
		for _, a := range left {
			distinctRelations := a.schema != "" && b.schema != "" && a.relation != b.relation
			if a.name == b.name && a.name != "" && !distinctRelations {
				fail(position, sqlerr.DuplicateAlias, "table name %q specified more than once", a.name)
			}
		}
	}
}

func (s *scope) tableRef(ref *sql.TableRef) (plan.Node, *entry) {
	name := cmp.Or(ref.Alias.Name, ref.Name)
	if table := s.findCommonTable(ref.QualifiedName); table != nil {
		r := s.useCommonTable(table, ref.Pos)
		r.lockable = lockable{}
		return r.node, s.resultEntry(name, r).renamed(ref.Alias)
	}
	r, names := s.findRelation(ref.QualifiedName)
	if err := r.Rowless(); err != nil {
		panic(raise(err, ref.Pos))
	} else if r.Kind == catalog.Subscription {
		fail(ref.Pos, sqlerr.WrongObjectType, "%q is a subscription, which only SUBSCRIBE reads", r.Name)
	}
	node, e := s.read(r, name, names, s.source.record(ref.Schema, ref.Name, r))
	if ref.Alias.Name == "" {
		e.schema = cmp.Or(ref.Schema, r.Schema)
	}
	return node, e.renamed(ref.Alias)
}

// read returns the rows of a relation, and an entry in which its slots have the given names.
func (s *scope) read(r *catalog.Relation, alias string, names []string, use *catalog.Use) (node plan.Node, e *entry) {
	if r.Kind == catalog.Stream && !s.Kept && r.Timing.Retention == 0 {
		s.lacksHistory = cmp.Or(s.lacksHistory, r)
	}
	if r.Kind != catalog.Rule {
		s.require(catalog.Select, r)
	}
	if r.Partitioned() && (len(s.securing) > 0 || !s.Catalog.Rights(s.Actor.OrAdministrator().Role).Holds(s.source.role)) {
		s.plan.Entrusted = r
	}
	switch {
	case r.Kind == catalog.Sequence:
		panic(raise(sqlerr.Unsupported("reading a sequence as a table"), 0))
	case r.Kind == catalog.Rule:
		err := sqlerr.New(sqlerr.WrongObjectType, "%q is a rule, which has no rows of its own", r.Name)
		panic(raise(err.WithHint("Read its target, %q.", s.Catalog.Relation(r.Target).Name), 0))
	case r.Remembers && s.Kept:
		node, e = s.follow(r, alias)
	case r.Query == nil, r.Kind == catalog.Stream, r.Remembers,
		r.Kind == catalog.MaterializedView && (s.Inline == nil || !s.Inline(r)):
		scan := s.scan(r, alias)
		node, e = s.screened(scan, catalog.Select), s.tableEntry(r, alias, scan.Columns)
		e.scans = []*plan.Scan{scan}
	default:
		rows := s.storedQuery(r.Query, s.authorityOf(r), r.Kind != catalog.View)
		node, e = rows.node, s.resultEntry(alias, rows)
		if !s.exempt() && !s.rights().Holds(r.Owner) { // the rows that the view leaves out may be no business of the reader's
			node = &plan.Barrier{Input: node}
		}
	}
	e.relation, e.use = r, use
	e.nameSlots(names)
	return node, e
}

// nameSlots gives the columns of a relation's entry the names that they have in some source.
func (e *entry) nameSlots(names []string) {
	for slot := range e.columns {
		c := &e.columns[slot]
		c.name, c.entry, c.slot = "", e, slot
		if slot < len(names) && e.relation.Columns[slot].Name != "" {
			c.name = names[slot]
		}
	}
}

// reads records that the source depends on a slot of the entry's relation.
func (e *entry) reads(slot int) {
	if e.use != nil {
		e.use.Read = append(e.use.Read, slot)
	}
}

func (s *scope) scan(r *catalog.Relation, alias string) *plan.Scan {
	s.plan.Reads = addOnce(s.plan.Reads, r.ID)
	scan := &plan.Scan{Relation: r, Alias: alias, Columns: s.rowColumns(r)}
	scan.Indexes = s.indexes(r, scan.Columns)
	if r.Cache != nil {
		scan.Roster, s.plan.Reads = s.Catalog.Relation(r.Cache.Roster), addOnce(s.plan.Reads, r.Cache.Roster)
	}
	return scan
}

// rowColumns adds a column for each slot of a relation.
func (s *scope) rowColumns(r *catalog.Relation) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(r.Columns))
	for slot, c := range r.Columns {
		ids[slot] = s.newColumn(c.Name, c.Type)
	}
	return ids
}

// indexes binds a relation's indexes over the columns that hold one of its rows.
func (s *scope) indexes(r *catalog.Relation, row []expr.ColumnID) []plan.Index {
	indexes := make([]plan.Index, len(r.Indexes))
	for i, index := range r.Indexes {
		parts := make([]*expr.Expr, len(index.Parts))
		for j, part := range index.Parts {
			if part.Expr != nil {
				parts[j] = s.storedExpr(IndexExpr, part.Expr, row, value.Type{})
			} else {
				parts[j] = s.plan.Ref(row[part.Slot])
			}
		}
		indexes[i].Parts = parts
		if index.Where != nil {
			indexes[i].Where = s.storedExpr(IndexWhere, index.Where, row, value.Type{})
		}
	}
	return indexes
}

// tableEntry returns the entry for the columns that hold a row of a relation.
func (s *scope) tableEntry(r *catalog.Relation, name string, row []expr.ColumnID) *entry {
	e := &entry{name: name, relation: r, columns: make([]column, len(row))}
	refs := make([]expr.Expr, len(row))
	for slot, id := range row {
		refs[slot] = expr.Expr{Op: expr.OpColumn, Type: r.Columns[slot].Type, Column: id}
		e.columns[slot] = column{name: r.Columns[slot].Name, expr: &refs[slot], entry: e, slot: slot}
	}
	return s.adopt(e)
}

// resultEntry returns the entry for a settled result.
func (s *scope) resultEntry(name string, r result) *entry {
	return s.adopt(&entry{name: name, columns: slices.Clone(r.columns), lockable: r.lockable})
}

// renamed gives e's first columns the names that an alias lists.
func (e *entry) renamed(alias sql.Alias) *entry {
	names := alias.Columns
	for i := 0; i < len(e.columns) && len(names) > 0; i++ {
		if e.columns[i].name != "" {
			e.columns[i].name, names = names[0].Text, names[1:]
		}
	}
	if len(names) > 0 {
		fail(names[0].Pos, sqlerr.InvalidColumnReference, "table %q has %d columns available but %d columns specified",
			e.name, len(alias.Columns)-len(names), len(alias.Columns))
	}
	return e
}

func (s *scope) derivedTable(table *sql.DerivedTable) (plan.Node, *entry) {
	if table.Alias.Name == "" {
		err := sqlerr.New(sqlerr.SyntaxError, "subquery in FROM must have an alias")
		panic(raise(err.WithHint("For example, FROM (SELECT ...) [AS] foo."), table.Pos))
	}
	entries, outer := s.entries, s.clause
	if !table.Lateral {
		s.entries = nil
	}
	s.clause.name = "FROM clause of their own query level"
	r := s.query(table.Query).settled()
	s.entries, s.clause = entries, outer
	return r.node, s.resultEntry(table.Alias.Name, r).renamed(table.Alias)
}
