package pgcatalog

// Parts of the views of information_schema. As the standard has it, they show what the user owns or has a privilege on.
const (
	usable = `(pg_has_role(c.relowner, 'USAGE') OR has_table_privilege(c.oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')) `

	tableName      = `table_catalog name = current_database(), table_schema name = n.nspname, table_name name = c.relname`
	constraintName = `constraint_catalog name = current_database(), constraint_schema name = n.nspname, constraint_name name = conname`
	specificName   = `specific_catalog name = current_database(), specific_schema name = nspname,
		specific_name name = proname || '_' || p.oid`
	dataType = `data_type text = CASE typcategory WHEN 'A' THEN 'ARRAY' ELSE format_type(t.oid, NULL) END`
	udtName  = `udt_catalog name = current_database(), udt_schema name = 'pg_catalog', udt_name name = typname`

	// constraints has the NOT NULL of each column too.
	constraints = classes + `JOIN (
		SELECT conrelid, conname, contype, conindid, '(' || conbin || ')' AS clause FROM pg_constraint
		UNION ALL
		SELECT attrelid, relnamespace || '_' || attrelid || '_' || attnum || '_not_null', 'c', 0, quote_ident(attname) || ' IS NOT NULL'
		FROM pg_attribute JOIN pg_class ON oid = attrelid WHERE attnotnull AND relkind = 'r') k ON conrelid = c.oid `
	constrainedColumns = classes + `JOIN pg_constraint ON conrelid = c.oid JOIN pg_attribute ON attrelid = c.oid AND attnum = ANY (conkey) `
	routines           = `pg_proc p JOIN pg_namespace n ON n.oid = pronamespace `
	runnable           = `WHERE pg_has_role(proowner, 'USAGE') OR has_function_privilege(p.oid, 'EXECUTE')`

	grantColumns = `grantor name = pg_get_userbyid(relowner),
		grantee name = CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee) END, ` + tableName + `, privilege_type text,
		is_grantable text = CASE WHEN grantee = relowner THEN 'YES' ELSE 'NO' END,
		with_hierarchy text = CASE privilege_type WHEN 'SELECT' THEN 'YES' ELSE 'NO' END`
	grants = classes + `JOIN _pg_grants ON object = c.oid
		WHERE relkind IN ('r', 'v') AND (pg_has_role(relowner, 'USAGE') OR grantee = 0 OR pg_has_role(grantee, 'USAGE')) `
)

func yesIf(test string) string { return "text = CASE WHEN " + test + " THEN 'YES' ELSE 'NO' END" }

// numericPrecision is in bits, but for numeric.
func numericPrecision(typeOID, modifier string) string {
	return `numeric_precision int4 = CASE ` + typeOID + ` WHEN 21 THEN 16 WHEN 23 THEN 32 WHEN 20 THEN 64 WHEN 700 THEN 24
			WHEN 701 THEN 53 WHEN 1700 THEN (nullif(` + modifier + `, -1) - 4) >> 16 END,
		numeric_precision_radix int4 = CASE WHEN ` + typeOID + ` IN (20, 21, 23, 700, 701) THEN 2 WHEN ` + typeOID + ` = 1700 THEN 10 END,
		numeric_scale int4 = CASE WHEN ` + typeOID + ` IN (20, 21, 23) THEN 0
			WHEN ` + typeOID + ` = 1700 THEN (nullif(` + modifier + `, -1) - 4) & 65535 END`
}

var standardViews = []relation{
	{id: 13001, name: "information_schema.information_schema_catalog_name", from: `(SELECT) AS one`,
		columns: `catalog_name name = current_database()`},
	{id: 13002, name: "information_schema.schemata", columns: `catalog_name name = current_database(), schema_name name = nspname,
		schema_owner name = pg_get_userbyid(nspowner), default_character_set_catalog name = NULL,
		default_character_set_schema name = NULL, default_character_set_name name = NULL, sql_path text = NULL`,
		from: `pg_namespace WHERE pg_has_role(nspowner, 'USAGE') OR has_schema_privilege(oid, 'CREATE, USAGE')`},
	{id: 13003, name: "information_schema.tables", columns: tableName + `,
		table_type text = CASE relkind WHEN 'r' THEN 'BASE TABLE' ELSE 'VIEW' END, self_referencing_column_name name = NULL,
		reference_generation text = NULL, user_defined_type_catalog name = NULL, user_defined_type_schema name = NULL,
		user_defined_type_name name = NULL, is_insertable_into ` + yesIf("relkind = 'r'") + `, is_typed text = 'NO',
		commit_action text = NULL`,
		from: classes + `WHERE relkind IN ('r', 'v') AND ` + usable},
	{id: 13004, name: "information_schema.columns", columns: tableName + `, column_name name = attname,
		ordinal_position int4 = attnum, column_default text = CASE attgenerated WHEN '' THEN adbin END,
		is_nullable ` + yesIf("NOT attnotnull") + `, ` + dataType + `,
		character_maximum_length int4 = CASE WHEN t.oid IN (1042, 1043) THEN nullif(atttypmod, -1) - 4 END,
		character_octet_length int4 = CASE WHEN t.oid IN (25, 1042, 1043) THEN coalesce(4 * (nullif(atttypmod, -1) - 4), 1 << 30) END,
		` + numericPrecision("t.oid", "atttypmod") + `,
		datetime_precision int4 = CASE WHEN t.oid = 1082 THEN 0 WHEN typcategory IN ('D', 'T') THEN least(atttypmod & 65535, 6) END,
		interval_type text = NULL, interval_precision int4 = NULL, character_set_catalog name = NULL,
		character_set_schema name = NULL, character_set_name name = NULL, collation_catalog name = NULL,
		collation_schema name = NULL, collation_name name = NULL, domain_catalog name = NULL, domain_schema name = NULL,
		domain_name name = NULL, ` + udtName + `, scope_catalog name = NULL, scope_schema name = NULL, scope_name name = NULL,
		maximum_cardinality int4 = NULL, dtd_identifier name = attnum, is_self_referencing text = 'NO',
		is_identity ` + yesIf("attidentity <> ''") + `,
		identity_generation text = CASE attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END,
		identity_start text = seqstart, identity_increment text = seqincrement, identity_maximum text = seqmax,
		identity_minimum text = seqmin, identity_cycle ` + yesIf("seqcycle") + `,
		is_generated text = CASE attgenerated WHEN '' THEN 'NEVER' ELSE 'ALWAYS' END,
		generation_expression text = CASE WHEN attgenerated <> '' THEN adbin END, is_updatable ` + yesIf("relkind = 'r'"),
		from: classes + `JOIN pg_attribute ON attrelid = c.oid JOIN pg_type t ON t.oid = atttypid
		LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
		LEFT JOIN (pg_depend JOIN pg_sequence ON seqrelid = objid AND deptype = 'i') ON refobjid = attrelid AND refobjsubid = attnum
		WHERE relkind IN ('r', 'v') AND ` + usable + `ORDER BY c.oid, attnum`},
	{id: 13005, name: "information_schema.views", columns: tableName + `,
		view_definition text = CASE WHEN pg_has_role(relowner, 'USAGE') THEN pg_get_viewdef(c.oid) END, check_option text = 'NONE',
		is_updatable text = 'NO', is_insertable_into text = 'NO', is_trigger_updatable text = 'NO',
		is_trigger_deletable text = 'NO', is_trigger_insertable_into text = 'NO'`,
		from: classes + `WHERE relkind = 'v' AND ` + usable},
	{id: 13006, name: "information_schema.view_table_usage", columns: `view_catalog name = current_database(),
		view_schema name = m.nspname, view_name name = v.relname, ` + tableName,
		from: classes + `JOIN (SELECT DISTINCT objid, refobjid FROM pg_depend WHERE deptype = 'n') d ON refobjid = c.oid
		JOIN pg_class v ON v.oid = objid JOIN pg_namespace m ON m.oid = v.relnamespace
		WHERE v.relkind = 'v' AND c.relkind IN ('r', 'v') AND pg_has_role(c.relowner, 'USAGE')`},
	{id: 13007, name: "information_schema.table_constraints", columns: constraintName + `, ` + tableName + `,
		constraint_type text = CASE contype WHEN 'p' THEN 'PRIMARY KEY' WHEN 'u' THEN 'UNIQUE' ELSE 'CHECK' END,
		is_deferrable text = 'NO', initially_deferred text = 'NO', enforced text = 'YES',
		nulls_distinct text = CASE WHEN contype <> 'u' THEN NULL WHEN indnullsnotdistinct THEN 'NO' ELSE 'YES' END`,
		from: constraints + `LEFT JOIN pg_index ON indexrelid = conindid WHERE ` + usable},
	{id: 13008, name: "information_schema.check_constraints", columns: constraintName + `, check_clause text = clause`,
		from: constraints + `WHERE contype = 'c' AND pg_has_role(relowner, 'USAGE')`},
	{id: 13009, name: "information_schema.key_column_usage", columns: constraintName + `, ` + tableName + `,
		column_name name = attname, ordinal_position int4 = array_position(conkey, attnum), position_in_unique_constraint int4 = NULL`,
		from: constrainedColumns + `WHERE contype <> 'c' AND ` + usable},
	{id: 13010, name: "information_schema.constraint_column_usage", columns: tableName + `, column_name name = attname, ` + constraintName,
		from: constrainedColumns + `WHERE pg_has_role(relowner, 'USAGE')`},
	{id: 13011, name: "information_schema.referential_constraints", columns: constraintName + `, unique_constraint_catalog name,
		unique_constraint_schema name, unique_constraint_name name, match_option text, update_rule text, delete_rule text`},
	{id: 13012, name: "information_schema.sequences", columns: `sequence_catalog name = current_database(),
		sequence_schema name = nspname, sequence_name name = relname, data_type text = format_type(seqtypid, NULL),
		` + numericPrecision("seqtypid", "-1") + `, start_value text = seqstart, minimum_value text = seqmin,
		maximum_value text = seqmax, increment text = seqincrement, cycle_option ` + yesIf("seqcycle"),
		from: classes + `JOIN pg_sequence ON seqrelid = c.oid
		WHERE NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'i')
		AND (pg_has_role(relowner, 'USAGE') OR has_sequence_privilege(c.oid, 'SELECT, UPDATE, USAGE'))`},
	{id: 13013, name: "information_schema.routines", columns: specificName + `, routine_catalog name = current_database(),
		routine_schema name = nspname, routine_name name = proname,
		routine_type text = CASE prokind WHEN 'f' THEN 'FUNCTION' WHEN 'p' THEN 'PROCEDURE' END, ` + dataType + `,
		type_udt_schema name = CASE WHEN t.oid IS NOT NULL THEN 'pg_catalog' END, type_udt_name name = typname,
		routine_body text = CASE lanname WHEN 'sql' THEN 'SQL' ELSE 'EXTERNAL' END,
		routine_definition text = CASE WHEN pg_has_role(proowner, 'USAGE') THEN prosrc END, external_language text = upper(lanname),
		is_deterministic ` + yesIf("provolatile = 'i'") + `, security_type text = 'INVOKER'`,
		from: routines + `JOIN pg_language l ON l.oid = prolang LEFT JOIN pg_type t ON t.oid = prorettype AND prokind <> 'p' ` + runnable},
	{id: 13014, name: "information_schema.parameters", columns: specificName + `, ordinal_position int4 = place,
		parameter_mode text = 'IN', parameter_name name = nullif(proargnames[place], ''), ` + dataType + `, ` + udtName,
		from: routines + `CROSS JOIN unnest(proargtypes) WITH ORDINALITY AS a (id, place) JOIN pg_type t ON t.oid = id ` + runnable},
	{id: 13015, name: "information_schema.triggers", columns: `trigger_catalog name = current_database(),
		trigger_schema name = nspname, trigger_name name = tgname, event_manipulation text = event,
		event_object_catalog name = current_database(), event_object_schema name = nspname, event_object_table name = relname,
		action_order int4 = rank() OVER (PARTITION BY c.oid, event, tgtype & 2 ORDER BY tgname), action_condition text = tgqual,
		action_statement text = substring(pg_get_triggerdef(t.oid) FROM 'EXECUTE FUNCTION .*$'), action_orientation text = 'ROW',
		action_timing text = CASE tgtype & 2 WHEN 0 THEN 'AFTER' ELSE 'BEFORE' END`,
		from: classes + `JOIN pg_trigger t ON tgrelid = c.oid
		JOIN (VALUES (4, 'INSERT'), (8, 'DELETE'), (16, 'UPDATE')) AS e (flag, event) ON tgtype & flag <> 0 WHERE ` + usable},
	{id: 13016, name: "information_schema.table_privileges", columns: grantColumns, from: grants},
	{id: 13017, name: "information_schema.role_table_grants", columns: grantColumns, from: grants},
	{id: 13018, name: "information_schema.enabled_roles", columns: `role_name name = rolname`,
		from: `pg_roles WHERE pg_has_role(oid, 'USAGE')`},
}
