package function

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// catalogFunctions are those that clients use beside pg_catalog, and that need no catalog.
var catalogFunctions = []overload{
	def("pg_encoding_to_char(int4) name", pure1(encodingName)),
	def("pg_char_to_encoding(name) int4", pure1(encodingNumber)),
	def("pg_size_pretty(int8) text", pure1(prettySize)),
	def("pg_get_keywords() setof (word text, catcode text)", rowsOf(keywordRows)),
	def("pg_show_all_settings() setof (name text, setting text, context text, source text, boot_val text)", rowsOf(settingRows).stable()),
	def("pg_partition_ancestors(oid) setof (relid regclass)", rowsOf(noRows)),
	def("_pg_expandarray(int2[]) setof (x int2, n int4)", rowsOf(numberElements)),
	def("_pg_expandarray(oid[]) setof (x oid, n int4)", rowsOf(numberElements)),
}

func referenceCasts() (casts []cast) {
	for _, t := range value.Types() {
		if number := pure1(value.Value.Referent); t.IsReference() {
			casts = append(casts, cast{t.Base, value.OID, Implicit, number},
				cast{t.Base, value.Int4, Assignment, pure1(func(v value.Value) int64 { return int64(int32(v.Referent().Int())) })},
				cast{t.Base, value.Int8, Assignment, number})
		}
	}
	return casts
}

// Inquiry is one overload of a stable function that another package defines.
type Inquiry struct {
	Signature string // as def has it, without a name
	Answer    func(args []value.Value) (value.Value, error)
}

// CallInquiry is Call for a function that has the given overloads. Unless it is lax, a NULL argument gives NULL.
func CallInquiry(inquiries []Inquiry, name string, args []*expr.Expr, lax bool) (*expr.Expr, error) {
	all := make([]*overload, len(inquiries))
	for i, inquiry := range inquiries {
		answer := func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) { return inquiry.Answer(args) }
		all[i] = new(def(inquiry.Signature, perCall(lax, func() procedure { return answer }).stable()))
	}
	return callBest(all, name, args, nil)
}

// utf8Encoding is PostgreSQL's number for the only encoding that Heddle has.
const utf8Encoding = 6

func encodingName(number int) string {
	if number == utf8Encoding {
		return "UTF8"
	}
	return ""
}

func encodingNumber(name string) int {
	if strings.EqualFold(name, "UTF8") {
		return utf8Encoding
	}
	return -1
}

// prettySize uses the first unit in which there are fewer than 10,240.
func prettySize(bytes int64) string {
	const limit = 10 << 10
	if -limit < bytes && bytes < limit {
		return fmt.Sprint(bytes, " bytes")
	}
	halves, units := bytes/512, []string{"kB", "MB", "GB", "TB", "PB"}
	for ; len(units) > 1 && max(halves, -halves) >= 2*limit-1; units = units[1:] {
		halves /= 1024
	}
	return fmt.Sprint(halves/2+halves%2, " ", units[0])
}

func keywordRows(_ *expr.Env, _ *expr.Expr, _ []value.Value, yield func([]value.Value) error) error {
	categories := sql.Keywords()
	for _, word := range slices.Sorted(maps.Keys(categories)) {
		if err := yield([]value.Value{value.String(word), value.String(categories[word])}); err != nil {
			return err
		}
	}
	return nil
}

func settingRows(env *expr.Env, _ *expr.Expr, _ []value.Value, yield func([]value.Value) error) error {
	for _, p := range env.Host.Parameters() {
		setting, err := env.Host.Setting(p.Name)
		if err != nil {
			return err
		}
		context, source := "user", "session"
		if p.Fixed {
			context = "internal"
		}
		if setting == p.Initial {
			source = "default"
		}
		err = yield([]value.Value{
			value.String(p.Name), value.String(setting), value.String(context), value.String(source), value.String(p.Initial),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func noRows(*expr.Env, *expr.Expr, []value.Value, func([]value.Value) error) error { return nil }

func numberElements(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	for i, element := range elementsOf(args[0]) {
		if err := yield([]value.Value{element, value.Int(int64(i + 1))}); err != nil {
			return err
		}
	}
	return nil
}
