package link

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// connectTime is how long each of the far side's hosts has to let the link in, unless the URL has a connect_timeout.
const connectTime = 10 * time.Second

// defaultUser takes the place of the system's user, who has nothing to do with the far side.
const defaultUser = "heddle"

// call connects to the far side of a link and says hello. Prepare, which may be nil, is given the wire before that.
func call(ctx context.Context, link *catalog.Relation, h *hello, prepare func(*wire)) (*wire, *welcome, error) {
	w, err := dial(ctx, link)
	if err != nil {
		return nil, nil, err
	} else if prepare != nil {
		prepare(w)
	}
	defer context.AfterFunc(ctx, w.close)()
	answer := new(welcome)
	if err = w.sendJSON(ctx, kindHello, h); err == nil {
		err = w.receiveJSON(kindWelcome, answer)
	}
	if err == nil && (answer.Protocol != protocol || len(answer.Shapes) != len(h.Interests)) {
		err = violation("its answer does not fit the question")
	}
	if err != nil {
		w.close()
		return nil, nil, err
	}
	return w, answer, nil
}

// dial logs in to the far side as any client does, with TLS as the URL says, and then takes the connection over.
func dial(ctx context.Context, link *catalog.Relation) (*wire, error) {
	config, err := pgconn.ParseConfig(link.Duty.Secrets["url"])
	if err != nil { // it quotes the URL
		cause := "it cannot be parsed"
		if _, secret := errors.AsType[*url.Error](err); !secret && errors.Unwrap(err) != nil {
			cause = errors.Unwrap(err).Error()
		}
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the URL of the link is of no use: %s", cause)
	}
	config.Password, config.ConnectTimeout = cmp.Or(link.Duty.Secrets["password"], config.Password), cmp.Or(config.ConnectTimeout, connectTime)
	if parsed, _ := url.Parse(link.Duty.Secrets["url"]); parsed.User == nil && !parsed.Query().Has("user") { // it was checked at its creation
		config.User = defaultUser
	}
	config.RuntimeParams = map[string]string{"heddle.link": strconv.Itoa(protocol), "application_name": "link " + link.Name}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		return nil, sqlerr.New(sqlerr.Code(refused.Code), "the far side has refused the link: %s", refused.Message)
	} else if err != nil {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "%s cannot be reached: %v", link.Link.Address, errors.Unwrap(err))
	}
	taken, err := conn.Hijack()
	if err != nil {
		return nil, err
	}
	return newWire(session.Abrupt(taken.Conn), nil), nil
}
