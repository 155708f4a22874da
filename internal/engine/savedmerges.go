package engine

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/value"
)

// The kinds of Saved for Merged queries. They come before the rows of tables.
const (
	savedCollected = 'c' // the intakes so far, and each partition's position
	savedAdopted   = 'a' // the contents of the merges' catalog, and the relations that are left out as they are still the same
	savedJunction  = 'j' // relation, and each intake; rows: a dispatch for each, of its faults
	savedQueued    = 'd' // rows: dispatches
	savedPortion   = 'p' // as savedMachine
)

// saveMerges copies all but the rows of intakes.
func (e *Engine) saveMerges() (all []saving, err error) {
	if len(e.collected) > 0 {
		head := packInts(int64(e.intakeCount))
		for _, position := range e.collected {
			head = append(head, value.Int(int64(position)))
		}
		all = append(all, saving{savedCollected, value.Pack(head...), encoded(nil)})
	}
	if adopted := e.adopted.Load(); adopted != nil {
		contents, head := adopted.Contents(), []value.Value{value.Null}
		contents.Put = slices.DeleteFunc(contents.Put, func(r *catalog.Relation) bool {
			same := e.Catalog().Relation(r.ID) == r
			if same {
				head = append(head, value.Int(int64(r.ID)))
			}
			return same
		})
		var text []byte
		text, err = json.Marshal(contents)
		head[0] = value.String(string(text))
		all = append(all, saving{savedAdopted, value.Pack(head...), encoded(nil)})
	}
	for _, id := range slices.Sorted(maps.Keys(e.junctions)) {
		head, faults := packInts(int64(id)), []Dispatch(nil)
		for _, in := range e.junctions[id].intakes {
			head = append(head, value.Int(int64(in.relation.ID)))
			faults = append(faults, Dispatch{Outputs: slices.Clone(in.faults)})
		}
		all = append(all, saving{savedJunction, value.Pack(head...), encoded(faults)})
	}
	for _, id := range slices.Sorted(maps.Keys(e.portions)) {
		all = appendMachines(all, savedPortion, id, e.portions[id].save())
	}
	if queue := e.dispatches.queue; len(queue) > 0 {
		all = append(all, saving{kind: savedQueued, rows: encoded(queue)})
	}
	return all, err
}

func encoded(dispatches []Dispatch) iter.Seq[value.Row] {
	return func(yield func(value.Row) bool) {
		for i := 0; i < len(dispatches) && yield(value.Row(appendDispatch(nil, &dispatches[i]))); i++ {
		}
	}
}

func (e *Engine) loadMerges(saved *Saved) error {
	number := func(slot int) int64 { return saved.Head.Get(slot).Int() }
	switch saved.Kind {
	case savedCollected:
		e.intakeCount = catalog.ID(number(0))
		for slot := 1; slot < saved.Head.Len(); slot++ {
			e.collected = append(e.collected, uint64(number(slot)))
		}
		return nil
	case savedAdopted:
		return e.loadAdopted(saved.Head)
	case savedJunction:
		if r := e.mergeCatalog().Relation(catalog.ID(number(0))); e.junctions[r.ID] == nil {
			if err := e.join(r, nil, func(share int, _ *split.Share) catalog.ID { return catalog.ID(number(1 + share)) }); err != nil {
				return err
			}
		}
	}
	for _, row := range saved.Rows {
		d := decoder{rest: []byte(row)}
		dispatch := d.dispatch()
		if d.err != nil {
			return d.err
		} else if saved.Kind == savedQueued {
			e.dispatches.add(dispatch)
			continue
		}
		for _, fault := range dispatch.Outputs {
			e.noteFault(e.intakeOf(&fault), fault)
		}
	}
	return nil
}

func (e *Engine) loadAdopted(head value.Row) error {
	contents, dropped := new(catalog.Change), new(catalog.Change)
	if err := json.Unmarshal([]byte(head.Get(0).Str()), contents); err != nil {
		return err
	}
	for _, r := range contents.Put {
		if r.Merged && e.Catalog().Relation(r.ID) == nil {
			dropped.Put = append(dropped.Put, r)
		}
	}
	for slot := 1; slot < head.Len(); slot++ {
		contents.Put = append(contents.Put, e.Catalog().Relation(catalog.ID(head.Get(slot).Int())))
	}
	e.adopted.Store(e.blank.With(contents))
	return e.define(dropped, e.mergeCatalog())
}
