package catalog

// Variable is what users know a table as if it has the flag of that name. No relation has it as its Kind, so that
// all that stores, locks and follows tables does so for variables too.
const Variable Kind = "variable"

// VariableSlot is where the one row of a variable's table has its value.
const VariableSlot = 0

// Noun is the kind of relation that users know r as.
func (r *Relation) Noun() Kind {
	if r.Variable {
		return Variable
	} else if r.Listener != nil {
		return Listener
	} else if r.Connector != nil && r.Kind == Subscription {
		return Sink
	} else if r.Foreign() {
		return ForeignTable
	} else if r.Roster {
		return Roster
	}
	return r.Kind
}
