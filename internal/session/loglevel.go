package session

import (
	"log/slog"
	"strings"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// logLevelSetting is the node's, and not a session's.
const logLevelSetting = "heddle.log_level"

var logLevels = []slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError}

var errLogLevelOfNode = sqlerr.New(sqlerr.CantChangeRuntimeParam, "parameter %q cannot be changed for one session", logLevelSetting).
	WithHint("Use ALTER SYSTEM SET.")

func (db *Database) logLevel() string {
	for _, level := range logLevels {
		if db.config.Logger.Enabled(db.life, level) {
			return strings.ToLower(level.String())
		}
	}
	return "off"
}

func (s *Session) alterSystem(statement *sql.AlterSystem) error {
	if err := s.RequireSuperuser("do ALTER SYSTEM"); err != nil {
		return err
	}
	if err := s.checkAtHome("do ALTER SYSTEM"); err != nil {
		return err
	}
	setting, level := statement.Setting, s.db.firstLogLevel
	switch {
	case s.explicit:
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "ALTER SYSTEM cannot run inside a transaction block")
	case setting.Name != logLevelSetting && setting.Name != "":
		return sqlerr.Unsupported("ALTER SYSTEM for %q", setting.Name).WithHint("It sets only %s.", logLevelSetting)
	case s.db.config.LogLevel == nil:
		return sqlerr.New(sqlerr.CantChangeRuntimeParam, "the program that embeds this database has not let its log level be changed").
			WithHint("Set Config.LogLevel.")
	}
	if setting.Values != nil {
		text, err := oneOf("debug", "info", "warn", "error")(nil, settingText(setting))
		if err != nil || level.UnmarshalText([]byte(text)) != nil {
			return sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for parameter %q: %q", logLevelSetting, settingText(setting)).
				WithHint("Use debug, info, warn or error.")
		}
	}
	s.db.config.LogLevel.Set(level)
	s.db.config.Logger.Log(s.ctx, max(level, slog.LevelInfo), "the log level has been set", "to", level, "by", s.standing().actor.User)
	return nil
}
