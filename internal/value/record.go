package value

import (
	"bytes"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var (
	errRecordInput = sqlerr.Unsupported("input of an anonymous composite type")
	fieldEscaper   = strings.NewReplacer(`"`, `""`, `\`, `\\`)
)

func appendRecord(dst []byte, fields Row, t Type, zone *time.Location) []byte {
	dst = append(dst, '(')
	for i := range fields.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		v, start := fields.Get(i), len(dst)
		dst = AppendText(dst, v, (*t.Fields)[i].Type, zone)
		if text := dst[start:]; !v.IsNull() && (len(text) == 0 || bytes.ContainsAny(text, `(),"\`+blanks)) {
			dst = append(dst[:start], `"`+fieldEscaper.Replace(string(text))+`"`...)
		}
	}
	return append(dst, ')')
}

func appendRecordBinary(dst []byte, fields Row, t Type) []byte {
	dst = appendWords(dst, fields.Len())
	for i := range fields.Len() {
		field := (*t.Fields)[i].Type
		dst = appendItemBinary(appendWords(dst, int(field.OID())), fields.Get(i), field)
	}
	return dst
}
