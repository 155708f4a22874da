package split

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/value"
)

// Plan is a kept query in parts. Its machines have the places that they would have in the whole. It is immutable.
type Plan struct {
	Shares []*Share // no two are the same
	// Merge scans nothing but the shares' inlets, and gives the query's result with its keys and order. If it has no
	// machines and no inlet is a stream, it can also be run once.
	Merge *plan.Statement
	Query *flow.Query // Merge, prepared
}

// Share is a part of a kept query that runs in partitions, and reads only what each has. While it is failing in any of
// them, so is the query. An error in a value that the merge may not need travels in the row instead.
type Share struct {
	Statement *plan.Statement
	Query     *flow.Query // Statement, prepared; shares whose queries are the Same can have one inlet
	Zero      bool        // it reads unpartitioned relations, and runs in partition 0 alone
	// Arrivals, unless it is nil, is a stream with a time column, and the share is its bare scan. Its events are to be
	// passed on as they arrive, late or not. The inlet has the same slots and Timing, and so the one watermark.
	Arrivals *catalog.Relation
	// Inlet is the table, or the stream if Query gives events, in which the merge finds the rows of all the partitions.
	Inlet *catalog.Relation

	reach Reach
	env   expr.Env
	width int // of the share's rows
}

// Partitions returns, in order, those in which the share runs if there are so many: all, or those that fixed values of
// the key name, or partition 0.
func (s *Share) Partitions(partitions int) []int {
	if s.Zero {
		return []int{0}
	}
	env := s.env
	env.Columns = make([]value.Value, len(s.Statement.Columns))
	return s.reach.Partitions(partitions, &env)
}

// Kept cuts a bound query as flow.Prepare takes it, and refuses what that would. Name is called for each share in turn,
// with its number from 0, and returns the ID for its inlet.
func Kept(s *plan.Statement, params []value.Value, zone *time.Location, name func(int, *Share) catalog.ID) (*Plan, error) {
	if _, err := flow.Prepare(s, params, zone); err != nil {
		return nil, err
	}
	return (&keeper{params: params, zone: zone}).keep(s, name)
}

// Named is Kept for a query that flow.Prepare has taken, and whose merge runs beside those of the Merged relations. It
// reads them there, and not by way of shares.
func Named(s *plan.Statement, zone *time.Location, name func(int, *Share) catalog.ID) (*Plan, error) {
	return (&keeper{zone: zone, beside: true}).keep(s, name)
}

func (k *keeper) keep(s *plan.Statement, name func(int, *Share) catalog.ID) (*Plan, error) {
	params, zone := k.params, k.zone
	s, err := rewrite.Divisible(s, zone)
	if err != nil {
		return nil, err
	}
	bare := onEventTime(s.Root)
	merge := k.cutAll(s, bare, bare != nil)
	for stream := k.readTwice(); stream != 0; stream = k.readTwice() {
		merge = k.cutAll(s, append(k.bare, stream), k.timeless)
	}
	if k.err != nil {
		return nil, k.err
	}
	for i, share := range k.shares {
		id := name(i, share)
		share.Inlet.ID, share.Inlet.Indexes[0].ID = id, id
	}
	p := &Plan{Shares: k.shares, Merge: k.part(merge, s.Output)}
	p.Merge.Fields = s.Fields
	p.Query, err = flow.Prepare(p.Merge, params, zone)
	return p, err
}

// keeper cuts a kept query.
type keeper struct {
	cutter
	params []value.Value
	zone   *time.Location
	beside bool
	shares []*Share
	err    error // the first; cutting goes on, and its result is thrown away
}

// onEventTime returns the streams of a plan that have a time column. Each has one watermark, which only the merge can know.
func onEventTime(root plan.Node) (streams []catalog.ID) {
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && scan.Relation.Timing.Slot != 0 {
			streams = append(streams, scan.Relation.ID)
		}
	})
	return streams
}

func (k *keeper) cutAll(s *plan.Statement, bare []catalog.ID, timeless bool) plan.Node {
	own, a := *s, newAnalysis(true)
	own.Columns, a.bare, a.timeless, a.beside = slices.Clip(s.Columns), bare, timeless, k.beside
	k.cutter, k.shares = cutter{analysis: a, statement: &own, take: k.share}, nil
	return k.cut(s.Root, demand{need: expr.SetOf(s.Output...), last: true})
}

// readTwice returns a stream that more than one share gives the events of, or 0. An event that reaches the merge by two
// ways must do so in one step, and so through one inlet.
func (k *keeper) readTwice() catalog.ID {
	var seen []flow.Source
	for _, share := range k.shares {
		if !share.Query.Events() {
			continue
		}
		for _, source := range share.Query.Sources() {
			if slices.Contains(seen, source) && !slices.Contains(k.bare, source.Stream) {
				return source.Stream
			}
			seen = append(seen, source)
		}
	}
	return 0
}

// share makes a share of a piece, and returns the scan of its inlet.
func (k *keeper) share(p piece) plan.Node {
	columns := slices.Collect(p.need.Intersect(plan.Produces(p.root)).All())
	root, outcomes := p.root, []plan.Computed(nil)
	share := &Share{Zero: !k.summary(root).partitioned, reach: k.reachOf(root)}
	if scan, ok := root.(*plan.Scan); ok && slices.Contains(k.bare, scan.Relation.ID) {
		arrivals := *scan
		if scan.Relation.Timing.Slot != 0 {
			arrivals.Late, arrivals.All, share.Arrivals = false, false, scan.Relation
		}
		root, columns = &arrivals, scan.Columns[catalog.FirstEventSlot:]
	} else if !p.last {
		root, outcomes = k.attempt(root, columns)
	}
	share.Statement = k.part(root, columns)
	if share.Query = k.prepare(share.Statement); k.err != nil {
		return p.root
	}
	if i := slices.IndexFunc(k.shares, func(other *Share) bool { return other.Query.Same(share.Query) }); i >= 0 {
		share = k.shares[i]
	} else {
		share.env, share.width = expr.Env{Params: k.params, Zone: k.zone}, share.Query.Width()
		share.Inlet = share.newInlet(len(k.shares))
		k.shares = append(k.shares, share)
	}
	rows := k.scan(share, columns, p)
	if outcomes != nil {
		return &plan.Compute{Input: rows, Columns: outcomes}
	}
	return rows
}

func (k *keeper) prepare(s *plan.Statement) *flow.Query {
	q, err := flow.Prepare(s, k.params, k.zone)
	k.err = cmp.Or(k.err, err)
	return q
}

// attempt replaces each of some columns that can fail by one that holds its value or its error. It returns the plan that
// has those, and how the merge gets the originals back. So an error counts only for a row that the query wants.
func (k *keeper) attempt(root plan.Node, columns []expr.ColumnID) (_ plan.Node, outcomes []plan.Computed) {
	attempts, failing := &plan.Compute{Input: root}, fallible(root)
	for i, id := range columns {
		if failing.Has(id) {
			original := k.statement.Ref(id)
			columns[i] = k.statement.NewColumn(k.statement.Columns[id].Name, value.Record.Type())
			attempts.Columns = append(attempts.Columns, plan.Computed{Column: columns[i], Expr: expr.Attempt(original)})
			outcomes = append(outcomes, plan.Computed{Column: id, Expr: expr.Outcome(k.statement.Ref(columns[i]), original.Type)})
		}
	}
	if outcomes == nil {
		return root, nil
	}
	return attempts, outcomes
}

// fallible returns the columns of a kept plan that can fail when they are read.
func fallible(n plan.Node) (set expr.ColumnSet) {
	for _, input := range plan.Inputs(n) {
		set = set.Union(fallible(input))
	}
	fails := func(e *expr.Expr) bool { return e.CanFail() || e.Columns().Meets(set) }
	switch n := n.(type) {
	case *plan.Compute:
		for _, c := range n.Columns {
			if fails(c.Expr) {
				set = set.With(c.Column)
			}
		}
	case *plan.Aggregate:
		for _, call := range n.Calls {
			if call.Func.CanFail() || fails(call.Filter) || slices.ContainsFunc(call.Args, fails) {
				set = set.With(call.Column)
			}
		}
	case *plan.Window, *plan.Values:
		set = set.Union(plan.Defines(n))
	}
	return set
}

// scan returns the rows of a share's inlet, in the share's order, with the given columns for its visible ones.
func (k *keeper) scan(s *Share, visible []expr.ColumnID, p piece) plan.Node {
	scan, first := &plan.Scan{Relation: s.Inlet, Alias: s.Inlet.Name}, s.firstSlot()
	for slot, c := range s.Inlet.Columns {
		if i := slot - first; 0 <= i && i < len(visible) {
			scan.Columns = append(scan.Columns, visible[i])
		} else {
			scan.Columns = append(scan.Columns, k.statement.NewColumn(c.Name, c.Type))
		}
	}
	if own, ok := p.root.(*plan.Scan); ok && slices.Contains(k.bare, own.Relation.ID) {
		copy(scan.Columns, own.Columns)
		scan.Late, scan.All = own.Late && s.Arrivals != nil, own.All
	}
	scan.Indexes = make([]plan.Index, 1)
	for _, part := range s.Inlet.Indexes[0].Parts {
		scan.Indexes[0].Parts = append(scan.Indexes[0].Parts, k.statement.Ref(scan.Columns[part.Slot]))
	}
	if s.Query.Events() {
		return scan
	}
	limit, limits := p.root.(*plan.Limit)
	switch key := s.Query.Key(); {
	case key == nil:
		scan.Bag = true
	case !p.partial:
		scan.Key = key
	case !limits:
		scan.Key = append(slices.Clip(key), s.PartitionSlot())
	default: // the rows have only the identity that they had before each partition chose its own
		if before := k.prepare(k.part(limit.Input, nil)); before != nil && before.Key() != nil {
			scan.Key = key
		}
		scan.Bag = scan.Key == nil
	}
	if order := s.Query.Order(scan.Columns); order != nil {
		return &plan.Sort{Input: scan, Order: order}
	}
	return scan
}
