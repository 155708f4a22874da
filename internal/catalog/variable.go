package catalog

// Variable is what users know a table as if it has the flag of that name. No relation has it as its Kind, so that
// all that stores, locks and follows tables does so for variables too.
const Variable Kind = "variable"

// VariableSlot is where the one row of a variable's table has its value.
const VariableSlot = 0
