package sql

// RoleName is a role as a statement names it. With no Text it is CURRENT_USER, or if Session is set SESSION_USER.
type RoleName struct {
	Name
	Session bool
}

// RoleOptions holds what was written of a role; the rest is nil.
type RoleOptions struct {
	Login, Superuser, CreateRole, Inherit, BypassRLS *bool

	Password                           *string // empty for NULL
	ConnectionLimit, SubscriptionLimit *int64
	InRoles, Members, Admins           []RoleName // only in CREATE
}

// CreateRole is CREATE ROLE, USER or GROUP.
type CreateRole struct {
	Text
	Name    Name
	Options RoleOptions
}

// AlterRole is ALTER ROLE, with Options, a new name or a Setting.
type AlterRole struct {
	Text
	Role     RoleName
	Options  RoleOptions
	RenameTo Name
	Setting  *Setting // with no Values for RESET, and no Name either for RESET ALL
}

// DropRole is DROP ROLE.
type DropRole struct {
	Text
	Names    []Name
	IfExists bool
}
