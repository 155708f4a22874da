package sql

// Grant is GRANT or REVOKE of privileges.
type Grant struct {
	Text
	Revoke     bool
	Privileges []Name     // nil for ALL
	Kind       ObjectKind // TABLE if none was written
	InSchemas  bool       // it is on all objects of the kind, and Objects are schemas
	Objects    []QualifiedName
	Routines   []Signature // instead of Objects
	Roles      []RoleName  // PUBLIC arrives as the name "public"
}

// GrantRole is GRANT or REVOKE of membership.
type GrantRole struct {
	Text
	Revoke          bool
	Admin           bool // WITH ADMIN OPTION, or ADMIN OPTION FOR
	Groups, Members []RoleName
}

// ChangeOwner is ALTER ... OWNER TO, for every kind of object.
type ChangeOwner struct {
	Text
	Kind     ObjectKind
	Name     QualifiedName
	IfExists bool
	To       RoleName
}

// Disown is DROP OWNED, or with a role To, REASSIGN OWNED.
type Disown struct {
	Text
	Roles   []RoleName
	To      *RoleName
	Cascade bool
}

// SetRowSecurity is ENABLE, DISABLE, FORCE or NO FORCE ROW LEVEL SECURITY.
type SetRowSecurity struct {
	Force bool // it is one of the last two
	On    bool
}

func (*SetRowSecurity) isAlterAction() {}

// Policy is CREATE POLICY or ALTER POLICY. What was not written is absent.
type Policy struct {
	Text
	Alter        bool
	Name         Name
	Table        QualifiedName
	RenameTo     Name
	Restrictive  bool
	Command      string // "select" and so on; empty for ALL
	Roles        []RoleName
	Using, Check StoredExpr
}

// DropPolicy is DROP POLICY.
type DropPolicy struct {
	Text
	IfExists bool
	Name     Name
	Table    QualifiedName
}
