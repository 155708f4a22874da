CREATE TABLE profiles (card text PRIMARY KEY, home_country text NOT NULL, usual_amount numeric(10,2) NOT NULL);
CREATE STREAM purchases (at timestamptz, card text, country text, amount numeric(10,2));

-- Abroad, and more than five times what the card usually spends. Each purchase meets the profile as it then is.
CREATE STREAM unusual AS
SELECT card, country, amount, usual_amount
FROM purchases JOIN profiles USING (card)
WHERE country <> home_country AND amount > 5 * usual_amount;

-- One card in two countries within half an hour.
CREATE STREAM two_countries AS
SELECT a.card, a.country AS was_in, b.country AS now_in
FROM PATTERN [every a=purchases -> b=purchases(card = a.card, country <> a.country) where timer:within(30 min)];

-- Three tiny purchases in five minutes, as when a stolen number is tried out.
CREATE STREAM probing AS
SELECT card, count(*) AS tries
FROM purchases(amount < 2)#time(5 min)
GROUP BY card
HAVING count(*) >= 3;

-- A rule keeps a table, and an alert watches it.
CREATE TABLE spent (card text PRIMARY KEY, total numeric);
CREATE RULE add_up AS
INSERT INTO spent SELECT card, amount FROM purchases
ON CONFLICT (card) DO UPDATE SET total = spent.total + excluded.total;

CREATE STREAM big_spender AS
SELECT card, total FROM spent JOIN profiles USING (card) WHERE total > 8 * usual_amount;
