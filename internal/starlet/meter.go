package starlet

import (
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Sizes are logical, and nothing is given back when a value is dropped. So a call fails alike on every node.
const (
	// maxMadeBytes bounds all the values that one call makes, taken together.
	maxMadeBytes = 256 << 20
	// bytesPerStep is how much a built-in may look through for the cost of a step.
	bytesPerStep = 128
	// maxIntBits keeps arithmetic quick.
	maxIntBits = 1 << 14

	itemBytes  = 32  // in a list or a tuple
	entryBytes = 128 // in a dict or a set
)

var (
	errTooMuchMade = sqlerr.New(sqlerr.ProgramLimitExceeded, "a script can make at most %d bytes of values in one call", maxMadeBytes)
	errLongInt     = sqlerr.New(sqlerr.ProgramLimitExceeded, "a script's int can have at most %d bits", maxIntBits)
	errTooLong     = sqlerr.New(sqlerr.ProgramLimitExceeded, "too many steps") // which Script.run words
)

// afford reports whether there is room for so many things of a size.
func (r *run) afford(count, bytes int) error {
	if bytes > 0 && count > (maxMadeBytes-r.made)/bytes {
		return errTooMuchMade
	}
	return nil
}

func (r *run) allocate(bytes int) error {
	if r.made += bytes; r.made > maxMadeBytes {
		return errTooMuchMade
	}
	return nil
}

func (r *run) examine(bytes int) error {
	if r.thread.Steps += uint64(bytes / bytesPerStep * ticksPerStep); r.thread.Steps >= MaxSteps*ticksPerStep {
		return errTooLong
	}
	return nil
}

// size returns the bytes of a new value, whose items other than tuples were there before.
func size(v starlark.Value) int { return measure(0, v, false, 0) }

// weight returns the bytes of a value with all that it holds, as often as it holds it.
func weight(v starlark.Value) int { return measure(0, v, true, 0) }

// measure adds a value's bytes to a total. It stops once that is past the limit, which a value that holds itself is.
func measure(total int, v starlark.Value, deep bool, depth int) int {
	each := itemBytes
	switch v := v.(type) {
	case starlark.String:
		return total + len(v)
	case starlark.Bytes:
		return total + len(v)
	case starlark.Int:
		if _, small := v.Int64(); !small {
			total += v.BigInt().BitLen() / 8
		}
		return total
	case datum:
		return total + v.value.Size()
	case *starlark.Function:
		return total + entryBytes + itemBytes*(v.NumFreeVars()+v.NumParams())
	case *starlark.Dict, *starlark.Set:
		each, total = entryBytes, total+4*entryBytes // the first bucket
	}
	container, ok := v.(starlark.Iterable)
	if !ok {
		return total
	} else if depth > maxDepth || starlark.Len(v) > maxMadeBytes/each {
		return maxMadeBytes + 1
	}
	items := container.Iterate()
	defer items.Done()
	var item starlark.Value
	for total += itemBytes; total <= maxMadeBytes && items.Next(&item); total += each {
		if dict, ok := v.(*starlark.Dict); ok && deep {
			member, _, _ := dict.Get(item)
			total = measure(total, member, deep, depth+1)
		}
		if _, tuple := item.(starlark.Tuple); deep || tuple {
			total = measure(total, item, deep, depth+1)
		}
	}
	return total
}

// metered returns a built-in function or method as one that is paid for.
func metered(b *starlark.Builtin) *starlark.Builtin {
	return starlark.NewBuiltin(b.Name(), func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		r := runOf(thread)
		makes, err := r.prepay(b, args, named)
		if err != nil {
			return nil, err
		}
		v, err := b.CallInternal(thread, args, named)
		if err == nil && makes {
			err = r.allocate(size(v))
		}
		return meterMethod(v), err // as getattr gives
	})
}

func meterMethod(v starlark.Value) starlark.Value {
	if b, ok := v.(*starlark.Builtin); ok && b.Receiver() != nil {
		return metered(b)
	}
	return v
}

// prepay charges for what a built-in will read or add to, and refuses it if its result might not fit. It reports whether
// that result is new.
func (r *run) prepay(b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (makes bool, err error) {
	switch b.Name() {
	case "append":
		return false, r.allocate(itemBytes)
	case "add", "setdefault":
		return false, r.allocate(entryBytes)
	case "extend":
		return false, r.allocate(sizeOfAll(args, named, size))
	case "update":
		return false, r.allocate(sizeOfAll(args, named, size) * entryBytes / itemBytes)
	case "insert":
		if err := r.allocate(itemBytes); err != nil {
			return false, err
		}
		return false, r.examine(starlark.Len(b.Receiver()))
	case "pop":
		if list, ok := b.Receiver().(*starlark.List); ok && len(args) > 0 {
			return false, r.examine(list.Len())
		}
		return false, nil
	case "bool", "clear", "discard", "endswith", "get", "getattr", "len", "popitem", "range", "startswith", "type":
		return false, nil
	}
	read := sizeOfAll(args, named, weight)
	if err := r.afford(growth(b, args, read)); err != nil {
		return false, err
	}
	if _, set := b.Receiver().(*starlark.Set); b.Receiver() != nil && (!set || b.Name() != "remove") {
		read += size(b.Receiver())
	}
	return b.Name() != "min" && b.Name() != "max", r.examine(read)
}

func sizeOfAll(args starlark.Tuple, named []starlark.Tuple, of func(starlark.Value) int) (total int) {
	for _, pair := range named {
		args = append(slices.Clip(args), pair[1])
	}
	for i := 0; i < len(args) && total <= maxMadeBytes; i++ {
		total += of(args[i])
	}
	return total
}

// growth returns two factors of the most that a built-in may make, given the weight of its arguments.
func growth(b *starlark.Builtin, args starlark.Tuple, given int) (count, bytes int) {
	text, _ := b.Receiver().(starlark.String)
	var first starlark.String
	if len(args) > 0 {
		first, _ = args[0].(starlark.String)
	}
	switch b.Name() {
	case "dict", "enumerate", "set", "symmetric_difference", "union", "zip":
		return entryBytes / itemBytes, given
	case "format":
		return strings.Count(string(text), "{"), given
	case "join":
		return 1 + given/itemBytes, itemBytes + len(text)
	case "replace":
		return strings.Count(string(text), string(first)), given
	case "rsplit", "split", "splitlines":
		if first == "" {
			return len(text) / 2, itemBytes
		}
		return strings.Count(string(text), string(first)), itemBytes
	case "decode":
		return entryBytes, given
	}
	return 1, given
}
