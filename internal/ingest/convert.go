package ingest

import (
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// converter gives cells their types, and learns from them how the input writes dates and numbers.
type converter struct {
	options        Options
	dates, decimal habit
	// pointInDoubt says that 1.234 may be a thousand and more. So it is between semicolons, which are what
	// spreadsheets write where the decimal mark is a comma.
	pointInDoubt bool
}

func newConverter(options Options) converter {
	return converter{
		options: options,
		dates:   habit{option: OptionDates, way: uint8(options.Dates), ways: [2]string{"the day first", "the month first"}},
		decimal: habit{
			option: OptionDecimal, way: uint8(options.Decimal), ways: [2]string{"a decimal point", "a decimal comma"},
		},
	}
}

func (c *converter) convert(from cell, t value.Type) (value.Value, error) {
	switch {
	case from.form == encoded:
		return c.decode(value.JSONText(from.text), t, from.line)
	case blank(from.text):
		return value.Null, nil
	}
	return c.parse(from.text, t, from.line)
}

func (c *converter) decode(member value.JSONText, t value.Type, line int) (value.Value, error) {
	switch kind := member.Kind(); {
	case kind == value.JSONNull:
		return value.Null, nil
	case t.Is(value.JSON) || t.Is(value.JSONB):
	case kind == value.JSONArray && t.Array:
		var elements []value.Value
		for _, child := range member.Children() {
			element, err := c.decode(child, t.Element(), line)
			if err != nil {
				return value.Null, err
			}
			elements = append(elements, element)
		}
		return value.List(value.Pack(elements...)), nil
	case kind == value.JSONString:
		text, err := member.Text()
		if err != nil || blank(text.Str()) && !isText(t) {
			return value.Null, err
		}
		return c.parse(text.Str(), t, line)
	case isNumber(t):
		return parseNumber(string(member), t)
	}
	return c.parse(string(member), t, line)
}

func (c *converter) parse(text string, t value.Type, line int) (value.Value, error) {
	switch {
	case isNumber(t):
		plain, err := c.plainNumber(strings.TrimSpace(text), line)
		if err != nil {
			return value.Null, err
		}
		return parseNumber(plain, t)
	case t.Is(value.TimestampTZ) || t.Is(value.Timestamp) || t.Is(value.Date):
		return c.parseMoment(strings.TrimSpace(text), t, line)
	}
	v, err := value.ParseText(text, t, c.options.Zone)
	if err != nil && sqlerr.Is(err, sqlerr.CharacterNotInRepertoire) {
		err = sqlerr.From(err).WithHint(saveAsUnicode)
	}
	return v, err
}

func isText(t value.Type) bool { return t.Is(value.Text) || t.Is(value.Varchar) || t.Is(value.Char) }

// habit is which of two ways an input has of writing something. It keeps to one throughout.
type habit struct {
	option Option
	ways   [2]string
	way    uint8 // 1 or 2; 0 until it is known
	line   int   // that showed it; 0 if it was given
}

// doubt is the error for a value that could be read in both ways of a habit which is not yet known.
type doubt struct {
	error
	habit *habit
}

func (d *doubt) Unwrap() error { return d.error }

// choose picks among the readings of a text in each way, of which an impossible one is empty.
func (h *habit) choose(text string, readings [2]string, line int) (string, error) {
	switch {
	case readings[0] == "" && readings[1] == "":
		return text, nil // for the type's own parser to refuse
	case readings[0] == readings[1]:
		return readings[0], nil
	case h.way != 0:
	case readings[1] == "":
		h.way, h.line = 1, line
	case readings[0] == "":
		h.way, h.line = 2, line
	default:
		cause := sqlerr.New(sqlerr.InvalidTextRepresentation, "%q may have %s or %s", text, h.ways[0], h.ways[1])
		return "", &doubt{needs(h.option, cause), h}
	}
	if reading := readings[h.way-1]; reading != "" {
		return reading, nil
	}
	const conflict = "%q has %s, but "
	if h.line == 0 {
		return "", sqlerr.New(sqlerr.InvalidTextRepresentation, conflict+"%s was asked for", text, h.ways[2-h.way], h.ways[h.way-1])
	}
	return "", needs(h.option,
		sqlerr.New(sqlerr.InvalidTextRepresentation, conflict+"line %d has %s", text, h.ways[2-h.way], h.line, h.ways[h.way-1]))
}
