package function

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// The pseudo-types that parameters may have, numbered as in PostgreSQL. No expression has one.
const (
	anyType       value.Base = 2276 // any type, unrelated to the others; a literal becomes text
	anyElement    value.Base = 2283 // one type throughout a call
	anyNonArray   value.Base = 2776
	anyCompatible value.Base = 5077 // the common type of the call's arguments
)

var pseudoTypes = map[string]value.Type{
	"any":                anyType.Type(),
	"anyelement":         anyElement.Type(),
	"anyarray":           anyElement.Type().ArrayOf(),
	"anynonarray":        anyNonArray.Type(),
	"anycompatible":      anyCompatible.Type(),
	"anycompatiblearray": anyCompatible.Type().ArrayOf(),
}

// category is a family of types within which conversions may be implicit.
type category uint8

const (
	otherCategory category = iota
	arrayCategory
	booleanCategory
	momentCategory
	numberCategory
	pseudoCategory
	spanCategory
	stringCategory
)

func categoryOf(t value.Type) category {
	switch {
	case t.Base == anyType || t.Base == anyElement || t.Base == anyNonArray || t.Base == anyCompatible:
		return pseudoCategory
	case t.Array:
		return arrayCategory
	case t.IsReference():
		return numberCategory
	}
	switch t.Base {
	case value.Bool:
		return booleanCategory
	case value.Date, value.Time, value.Timestamp, value.TimestampTZ:
		return momentCategory
	case value.Int2, value.Int4, value.Int8, value.Numeric, value.Float4, value.Float8, value.OID:
		return numberCategory
	case value.Record, value.Void:
		return pseudoCategory
	case value.Interval:
		return spanCategory
	case value.Text, value.Varchar, value.Char, value.Name:
		return stringCategory
	}
	return otherCategory
}

// isPreferred reports whether t wins ties within its category.
func isPreferred(t value.Type) bool {
	switch t.Base {
	case value.Bool, value.TimestampTZ, value.Float8, value.OID, value.Interval, value.Text:
		return !t.Array
	}
	return false
}

func isUnknown(t value.Type) bool { return t.Base == value.Unknown }

// alike reports whether two types differ at most in their modifiers or fields.
func alike(a, b value.Type) bool { return a.Base == b.Base && a.Array == b.Array }

// CommonType returns the type that the arms of a construct such as UNION or CASE are brought to, by
// implicit casts. It has modifiers only if all the arms have the same.
func CommonType(what string, exprs []*expr.Expr) (value.Type, error) {
	types := typesOf(exprs)
	common, misfit := commonType(types)
	switch {
	case isUnknown(misfit):
		return common, nil
	case categoryOf(common) != categoryOf(misfit):
		return common, sqlerr.New(sqlerr.DatatypeMismatch, "%s types %s and %s cannot be matched",
			what, common.Plain(), misfit.Plain())
	}
	return common, sqlerr.New(sqlerr.CannotCoerce, "%s could not convert type %s to %s",
		what, misfit.Plain(), common.Plain())
}

// commonType also returns a type that does not convert to the common one, or Unknown if all do.
func commonType(types []value.Type) (common, misfit value.Type) {
	for _, t := range types {
		switch {
		case isUnknown(t) || alike(t, common):
		case isUnknown(common):
			common = t
		case categoryOf(t) != categoryOf(common):
			return common, t
		case !isPreferred(common) && castsImplicitly(common, t) && !castsImplicitly(t, common):
			common = t
		}
	}
	if isUnknown(common) {
		return value.Text.Type(), misfit
	}
	for _, t := range types {
		if !castsImplicitly(t, common) {
			return common, t
		}
		if t != common {
			common = common.Plain()
		}
	}
	return common, misfit
}
