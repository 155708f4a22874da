package value

import (
	"encoding/binary"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A reference, such as a regclass, is the number of an object followed by its name. So it sorts by the one, and can be
// written as the other without a catalog.

const oidBytes = 4

// IsReference reports whether t, or each element of it, is a reference.
func (t Type) IsReference() bool {
	return t.Base == RegClass || t.Base == RegType || t.Base == RegNamespace || t.Base == RegRole || t.Base == RegProcedure
}

// Reference returns a reference. The name is empty if no object has the number.
func Reference(oid uint32, name string) Value {
	if name == "" && oid == 0 {
		name = "-"
	} else if name == "" {
		name = strconv.FormatUint(uint64(oid), 10)
	}
	return String(string(binary.BigEndian.AppendUint32(nil, oid)) + name)
}

// Referent returns the number in a reference, as an oid.
func (v Value) Referent() Value {
	return Int(int64(binary.BigEndian.Uint32([]byte(v.bytes[:oidBytes]))))
}

var referenceCodec = codec{
	parse: func(s string, _ *time.Location) (Value, error) {
		n, err := strconv.ParseUint(s, 10, 32)
		if err != nil {
			return Null, sqlerr.Unsupported("looking up the name %q here", s).WithHint("Cast it by itself, as in 'name'::regclass.")
		}
		return Reference(uint32(n), ""), nil
	},
	append:       func(dst []byte, v Value, _ *time.Location) []byte { return append(dst, v.bytes[oidBytes:]...) },
	parseBinary:  func(b []byte) (Value, error) { return Reference(binary.BigEndian.Uint32(b), ""), nil },
	appendBinary: func(dst []byte, v Value) []byte { return append(dst, v.bytes[:oidBytes]...) },
}

func appendVector(dst []byte, elements Row) []byte {
	for i := range elements.Len() {
		if i > 0 {
			dst = append(dst, ' ')
		}
		dst = appendInteger(dst, elements.Get(i), nil)
	}
	return dst
}
