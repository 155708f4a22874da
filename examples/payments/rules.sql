CREATE STREAM PayInqRequest (customerId text, paymentId text, timestamp bigint);
CREATE STREAM PayInqAck (customerId text, paymentId text, timestamp bigint, isFound boolean);

-- A request that the bank has not answered within 15 minutes.
CREATE STREAM unacknowledged AS
SELECT r.customerId, r.paymentId
FROM PATTERN [every r=PayInqRequest -> (timer:interval(15 min) and not PayInqAck(paymentId = r.paymentId))];

-- A customer with three payments in ten minutes that the bank could not find.
CREATE STREAM often_not_found AS
SELECT customerId, count(*)
FROM PayInqAck(isFound = false).win:time(10 minutes)
GROUP BY customerId
HAVING count(*) >= 3;
