-- Joins are FULL, and filtered in a later step, because PostgreSQL can't then choose a nested loop.
-- Each record's values as text, one to a row.
cells AS MATERIALIZED (
  SELECT cells.id, fields.*, trim(BOTH $spaces FROM raw) AS text
  FROM ($cells) AS cells JOIN fields ON fields.field = cells.field
  WHERE trim(BOTH $spaces FROM raw) <> ''
),
-- What each value looks like. `numeral` is a number without its currency, separators or per cent sign.
shapes AS MATERIALIZED (
  SELECT *,
    CASE WHEN bare ~ '^-?[1-9][0-9]{0,2}(,[0-9]{3})+([.][0-9]*|,[0-9]{3})$$' THEN replace(bare, ',', '')
      WHEN bare ~ '^-?[1-9][0-9]{0,2}([.][0-9]{3})+,[0-9]*$$' THEN replace(replace(bare, '.', ''), ',', '.')
      ELSE bare END AS numeral,
    kind IN ('any', 'date', 'number') AS may_be_number,
    kind = 'date' OR (kind = 'any' AND $derives) AS may_be_time,
    text ~ '^($date([T ]$clock ?$zone?)?|$clock)$$' AS is_iso
  FROM (SELECT *, CASE WHEN text ~ '(?s)^.* $currency$$' THEN left(text, length(text) - 4)
    ELSE regexp_replace(regexp_replace(text, '^(-?)[$money]|^$currency ', '\1'), '( ?[$money]|%)$$', '') END AS bare
    FROM cells) AS cells
  WHERE NOT (kind IN ('any', 'date', 'number') AND lower(text) IN ($no_number))
    AND NOT (spelling IN ('exact', 'folded') AND lower(text) IN ($no_value))
    AND NOT (spelling = 'literal' AND lower(text) IN ($never_a_value))
),
parsed AS MATERIALIZED (
  SELECT *,
    CASE WHEN numeral ~ '^[-+]?([0-9]{1,60}[.]?[0-9]{0,60}|[.][0-9]{1,60})([eE][-+]?1?[0-9]{1,2})?$$'
      AND (numeral = text OR numeral ~ '^[-0-9.]+$$')
      AND (kind = 'number' OR is_numeric OR NOT (text ~ '^0[0-9]+$$' OR (text ~ '^[0-9]+[eE][0-9]+$$' AND length(text) > 4)))
      THEN CAST(numeral || CASE WHEN right(text, 1) = '%' THEN 'e-2' ELSE '' END AS DOUBLE PRECISION) END AS number
  FROM shapes
),
-- Times in ISO 8601, and in numbers.
dates AS MATERIALIZED (
  SELECT id, field, text AS raw, text, text ~ '^$date.*$$' AS has_date, regexp_replace(text, '^$date[T ]?', '') AS clock
  FROM parsed WHERE is_iso
  UNION ALL
  SELECT id, field, text, substr(text, 1, 4) || '-' || substr(text, 5, 2) || '-' || substr(text, 7, 2), TRUE, ''
  FROM parsed WHERE may_be_time AND is_time AND text ~ '^(19|20)[0-9][0-9](0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([.]0+)?$$'
),
clocks AS MATERIALIZED (
  SELECT id, field, raw, text, has_date,
    CASE WHEN has_date THEN make_date(CAST(substr(text, 1, 4) AS INTEGER), CAST(substr(text, 6, 2) AS INTEGER), 1)
      + (CAST(substr(text, 9, 2) AS INTEGER) - 1) ELSE DATE '1970-01-01' END AS day,
    regexp_replace(clock, '[^0-9:.].*$$', '') AS hms, replace(regexp_replace(clock, '^[^-+]*', ''), ':', '') AS zone,
    CASE regexp_replace(clock, '^[^A-Z]*', '') $zone_hours ELSE 0 END AS zone_hours
  FROM dates
),
moments AS MATERIALIZED (
  SELECT DISTINCT id, field, raw, has_date,
    86400 * CAST(day - DATE '1970-01-01' AS DOUBLE PRECISION) + 3600 * CAST('0' || split_part(hms, ':', 1) AS INTEGER)
      + 60 * CAST('0' || split_part(hms, ':', 2) AS INTEGER) + CAST('0' || substr(split_part(hms, ':', 3), 1, 2) AS INTEGER)
      - 3600 * zone_hours - CASE WHEN left(zone, 1) = '-' THEN -60 ELSE 60 END
        * (60 * CAST('0' || substr(zone, 2, 2) AS INTEGER) + CAST('0' || substr(zone, 4, 2) AS INTEGER)) AS seconds,
    CAST('0.' || split_part(hms, '.', 2) || '0' AS DOUBLE PRECISION) AS fraction
  FROM clocks WHERE NOT has_date OR EXTRACT(DAY FROM day) = CAST('0' || substr(regexp_replace(text, '[^0-9]', '', 'g'), 7, 2) AS INTEGER)
),
timed AS MATERIALIZED (
  SELECT parsed.*, moments.fraction, COALESCE(moments.has_date, TRUE) AS has_date,
    COALESCE(moments.seconds, CASE WHEN may_be_time AND is_time THEN floor(number / CASE WHEN abs(number) < 1e11 THEN 1
      WHEN abs(number) < 1e14 THEN 1e3 WHEN abs(number) < 1e17 THEN 1e6 ELSE 1e9 END) END) AS seconds
  FROM parsed FULL JOIN moments ON moments.id = parsed.id AND moments.field = parsed.field AND moments.raw = parsed.text
),
-- How each is read, and its one spelling.
kinds AS MATERIALIZED (
  SELECT *,
    CASE WHEN may_be_time AND (fraction IS NOT NULL OR CASE WHEN kind = 'date' THEN abs(seconds) < 1e11
        ELSE seconds BETWEEN 6e8 AND 2.5e9 END) THEN 'time'
      WHEN may_be_number AND kind <> 'date' AND number IS NOT NULL THEN 'number'
      WHEN kind IN ('date', 'number') THEN 'bad' WHEN kind = 'text' THEN 'text' ELSE 'category' END AS read_as,
    CASE WHEN lower(text) IN ('true', 'false') THEN lower(text)
      WHEN spelling = 'verbatim' THEN regexp_replace(text, '^(-?[0-9]+)[.]0$$', '\1')
      WHEN text ~ '^..:..:..[.][0-9]*$$' THEN rtrim(rtrim(text, '0'), '.')
      ELSE regexp_replace(text, '^(-?[0-9]+)[.]0+$$', '\1') END AS spelled,
    CASE WHEN spelling = 'verbatim' THEN NULL WHEN fraction IS NOT NULL AND substr(text, 5, 1) = '-' THEN 'time'
      WHEN text ~ '^-?[1-9][0-9]*([.][0-9]+[eE][-+]?|[eE][-+])[0-9]+$$' THEN 'number' END AS alias
  FROM timed
),
categories AS MATERIALIZED (
  SELECT id, kinds.field, kinds.text, kind, kinds.alias, has_times, has_numbers, has_words, COALESCE(aliases.text,
    CASE WHEN spelling = 'folded' THEN trim(BOTH $spaces FROM $folded_value) ELSE spelled END) AS value
  FROM (SELECT * FROM kinds WHERE read_as = 'category') AS kinds
  FULL JOIN aliases ON aliases.field = kinds.field AND aliases.alias = kinds.alias
    AND aliases.place = CASE WHEN kinds.alias = 'time' THEN seconds + fraction ELSE number END
),
times AS MATERIALIZED (
  SELECT id, field, has_date, seconds, CAST(floor(seconds / 86400) AS INTEGER) AS days,
    ROW_NUMBER() OVER (PARTITION BY id, has_date ORDER BY field) AS place
  FROM kinds WHERE read_as = 'time'
),
-- The parts of URLs, e-mail addresses and IP addresses.
addresses AS MATERIALIZED (
  SELECT id, field, text AS raw, translate(text, '$upper', '$lower') AS text,
    text ~ '(?s)^([^: ]{0,20}://.+|/[^ ]*|www[.][^ ]+)$$' AS is_url
  FROM categories WHERE kind = 'any' AND $derives AND text ~ '(?s)^.*[/@:.].*$$'
),
urls AS MATERIALIZED (
  SELECT id, field, raw, rest, split_part(rest, '?', 1) AS place
  FROM (SELECT *, split_part(regexp_replace(text, '(?s)^[^: ]{0,20}://(.)', '\1'), '#', 1) AS rest FROM addresses WHERE is_url) AS urls
),
parts AS MATERIALIZED (
  SELECT * FROM (
    SELECT id, field, raw, 'host' AS reading, regexp_replace(split_part(place, '/', 1), '(?s)^.*@', '') AS text FROM urls
    UNION SELECT id, field, raw, 'path', '/' || split_part(place, '/', 2) FROM urls WHERE strpos(place, '/') > 0
    UNION SELECT id, field, raw, 'subpath', '/' || split_part(place, '/', 2) || '/' || split_part(place, '/', 3)
      FROM urls WHERE place ~ '(?s)^[^/]*/[^/]*/.+$$'
    UNION SELECT id, field, raw, 'query', split_part(unnest(string_to_array(substr(rest, length(place) + 2), '&')), '=', 1) FROM urls
    UNION SELECT id, field, raw, 'domain', regexp_replace(text, '^[^@]*@', '')
      FROM addresses WHERE NOT is_url AND text ~ '^[^@ ]+@[^ ]*[.][^ ]*$$'
    UNION SELECT id, field, raw, reading, regexp_replace(text, '^([0-9a-f]+([.:][0-9a-f]+){0,' || more || '})[.:].*$$', '\1')
      FROM addresses CROSS JOIN (VALUES ('network', '1'), ('subnet', '2')) AS prefixes (reading, more)
      WHERE text ~ '^([0-9]{1,4}[.]){3}[0-9]{0,4}$$' OR (text ~ '^[0-9a-f]{1,4}(:[0-9a-f]{0,4}){2,}$$'
        AND (text ~ '^([^:]*:){7}[^:]*$$' OR strpos(text, '::') > 0))
  ) AS parts WHERE text <> ''
),
-- Words, and pairs of neighbours.
wordy AS MATERIALIZED (
  SELECT kinds.*, addressed.id IS NOT NULL AS is_address
  FROM (SELECT id, field, read_as, text, spelled FROM kinds WHERE read_as = 'text' OR has_words) AS kinds
  FULL JOIN (SELECT DISTINCT id, field, raw FROM parts) AS addressed
    ON addressed.id = kinds.id AND addressed.field = kinds.field AND addressed.raw = kinds.text
),
prose AS MATERIALIZED (
  SELECT id, field, regexp_replace(regexp_replace(CASE WHEN read_as = 'text' THEN spelled ELSE text END,
    '[^$in_words]+', ' ', 'g'), '(^| )[$marks]+', ' ', 'g') AS text
  FROM wordy WHERE read_as = 'text' OR (read_as = 'category' AND NOT is_address
    AND (replace(text, chr(10), ' ') LIKE '% % %' OR text ~ '(?s)^([^$unspaced]*[$unspaced]){5}.*$$'))
),
sentences AS MATERIALIZED (
  SELECT id, field, string_to_array(trim(regexp_replace($folded_words, ' +', ' ', 'g')), ' ') AS words
  FROM (SELECT id, field, CASE WHEN $derives THEN regexp_replace(text, '([$unspaced_letters][$marks]*)', ' \1 ', 'g')
    ELSE text END AS text FROM prose) AS prose
),
words AS MATERIALIZED (
  SELECT * FROM (SELECT id, field, unnest(words) AS word, unnest(words[2:]) AS next FROM sentences) AS words WHERE word <> ''
),
-- Each record's features.
entries AS MATERIALIZED (
  SELECT id, field, reading, text, CAST(NULL AS DOUBLE PRECISION) AS x FROM (
    SELECT id, field, 'value' AS reading, value AS text FROM categories
    UNION SELECT id, field, reading, text FROM parts
    UNION SELECT id, field, 'word', word FROM words
    UNION SELECT id, field, 'pair', word || ' ' || next FROM words WHERE next IS NOT NULL AND $derives
    UNION ALL SELECT id, field, 'hour', CAST(CAST(floor(seconds / 3600) - 24 * days AS INTEGER) AS TEXT) FROM times
    UNION ALL SELECT id, field, 'weekday', substr('thufrisatsunmontuewed', 3 * ((days % 7 + 7) % 7) + 1, 3)
      FROM times WHERE has_date
    UNION ALL SELECT id, field, 'month', substr('janfebmaraprmayjunjulaugsepoctnovdec',
      3 * CAST(EXTRACT(MONTH FROM DATE '1970-01-01' + days) AS INTEGER) - 2, 3) FROM times WHERE has_date
  ) AS texts
  UNION ALL SELECT id, field, 'number', '', number FROM kinds WHERE read_as = 'number' AND NOT (is_sparse AND number = 0)
),
gaps AS MATERIALIZED (
  SELECT a.id, a.field, b.field AS partner, (a.seconds - b.seconds) / 3600 AS hours
  FROM (SELECT * FROM times WHERE has_date AND place <= 6) AS a
  FULL JOIN (SELECT * FROM times WHERE has_date AND place <= 6) AS b ON a.id = b.id
),
pairs AS MATERIALIZED (
  SELECT a.id, a.field, a.reading, a.text, b.field AS other_field, b.reading AS other_reading, b.text AS other_text,
    COALESCE(a.x, 1) * COALESCE(b.x, 1) AS x
  FROM (SELECT * FROM entries WHERE field IN ($left_fields)) AS a
  FULL JOIN (SELECT * FROM entries WHERE field IN ($right_fields)) AS b ON a.id = b.id
),
-- Numbers and the hours between times, each with the power of two below it.
sizes AS MATERIALIZED (
  SELECT id, field, partner, x, exponent, CASE WHEN x = 0 THEN 0 ELSE power(CAST(2 AS DOUBLE PRECISION), exponent) END AS octave
  FROM (
    SELECT *, guess - CASE WHEN power(CAST(2 AS DOUBLE PRECISION), guess) > abs(x) THEN 1 ELSE 0 END AS exponent
    FROM (
      SELECT *, floor(ln(greatest(least(abs(x), 1e100), 1e-300)) / ln(CAST(2 AS DOUBLE PRECISION)) + 1e-9) AS guess
      FROM (
        SELECT id, entries.field, 0 AS partner, x FROM entries JOIN fields ON fields.field = entries.field
          WHERE reading = 'number' AND NOT (is_sparse AND x = 1)
        UNION ALL SELECT id, field, partner, hours FROM gaps WHERE field <> partner
      ) AS numbers
    ) AS guesses
  ) AS exponents
),
-- A number is shared between the two places on its curve that are either side of it.
places AS MATERIALIZED (
  SELECT id, sizes.field, partner, x, sign(x) * octave AS octave, knot_gap,
    CASE WHEN x = 0 THEN 0 ELSE least(abs(x), 1e100) / octave - 1 END AS beyond,
    least(greatest(x, knot_low), knot_high) / knot_gap AS knot,
    CASE WHEN x = 0 THEN 0 ELSE 2 * (exponent + 1023) + CASE WHEN abs(x) / octave >= 1.4142135623730951e0 THEN 1 ELSE 0 END
      + CASE WHEN x < 0 THEN 4096 ELSE 0 END END AS bin
  FROM sizes LEFT JOIN numbers ON numbers.field = sizes.field
),
shares AS MATERIALIZED (
  SELECT id, field, partner, 'bins' AS reading, bin AS place, CAST(1 AS DOUBLE PRECISION) AS share FROM places
  UNION ALL SELECT id, field, partner, 'exact', x, 1 FROM places
  UNION ALL SELECT id, field, partner, 'octaves', octave, 1 - beyond FROM places
  UNION ALL SELECT id, field, partner, 'octaves', 2 * octave, beyond FROM places
  UNION ALL SELECT id, field, partner, 'knots', floor(knot) * knot_gap, 1 - (knot - floor(knot)) FROM places
  UNION ALL SELECT id, field, partner, 'knots', (floor(knot) + 1) * knot_gap, knot - floor(knot) FROM places
),
-- What each feature adds to the log-odds.
-- The intercept has every field's weight for being missing, which a field that is there takes back.
terms AS MATERIALIZED (
  SELECT id, weight AS term FROM entries FULL JOIN text_weights USING (field, reading, text)
  UNION ALL SELECT id, weight * (least(greatest(x, low), high) - centre)
    FROM (SELECT * FROM entries WHERE reading = 'number') AS entries FULL JOIN numbers USING (field)
  UNION ALL SELECT id, weight * share FROM shares FULL JOIN place_weights USING (field, partner, reading, place)
  UNION ALL SELECT id, -missing FROM (SELECT DISTINCT id, field FROM entries) AS met FULL JOIN fields USING (field)
  UNION ALL SELECT id, weight * (least(greatest(x, low), high) - centre)
    FROM pairs FULL JOIN cross_weights USING (field, reading, text, other_field, other_reading, other_text)
),
-- Records that `predict` would reject, or that have a value which this query can't be sure to read as it does.
looked_up AS MATERIALIZED (
  SELECT categories.*, known.field IS NULL AS is_new
  FROM categories FULL JOIN (SELECT * FROM text_weights WHERE reading = 'value') AS known
    ON known.field = categories.field AND known.text = categories.value
),
unreadable AS (
  SELECT id FROM kinds WHERE read_as = 'bad'
    OR may_be_number AND text ~ '$wide_number'
    OR kind = 'any' AND number IS NULL AND (is_numeric AND text ~ '(?s)^.*[0-9].*$$' AND NOT text ~ '^[A-Za-z][^ ]*$$'
      OR began_as_number AND text ~ '$unclear_number')
    OR read_as = 'text' AND (alias IS NOT NULL OR text LIKE '____-%' AND lower(text) ~ '$other_time')
  UNION SELECT id FROM looked_up WHERE is_new AND (
    NOT has_words AND (length(text) > 4096 OR text ~ '(?s)^(\[.*\]|[{].*[}])$$')
    OR has_numbers AND text ~ '$other_number'
    OR lower(text) ~ '$other_time' AND (has_times OR has_words AND lower(text) ~ '$named_month'
      OR alias IS NULL AND text LIKE '____-%' AND field IN (SELECT field FROM aliases WHERE alias = 'time')))
),
sums AS MATERIALIZED (
  SELECT id, sum(term) AS total, max(fault) AS fault
  FROM (SELECT id, term, 0 AS fault FROM terms UNION ALL SELECT id, 0, 1 FROM unreadable) AS parts
  WHERE id IS NOT NULL GROUP BY id
)
SELECT numbered.*, CASE WHEN COALESCE(sums.fault, 0) = 0
  THEN 1 / (1 + exp(-least(greatest($intercept + COALESCE(sums.total, 0), -700), 700))) END AS probability
FROM numbered FULL JOIN sums ON sums.id = numbered.stream_logreg_row
ORDER BY numbered.stream_logreg_row
