BEGIN TRANSACTION;
CREATE TABLE accounts (
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	disabled BOOLEAN NOT NULL, 
	password_hash TEXT, 
	old_hash TEXT, 
	old_hash_until DATETIME, is_project BOOLEAN DEFAULT 0 NOT NULL, projects_only BOOLEAN DEFAULT 0 NOT NULL, default_project TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "accounts" VALUES('alice','tenant',0,'$argon2id$v=19$m=65536,t=3,p=4$8G8p3KYPYImMEwE/F7q+dQ$3fh0OYePpZh2wRkAO0KrIeM7bjkb/ilxQ9rToQ7x/ls',NULL,NULL,0,0,NULL);
CREATE TABLE acquisitions (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	amount DOUBLE NOT NULL, 
	at DATETIME NOT NULL, 
	PRIMARY KEY (agreement, part), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE agreement_versions (
	agreement TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	since DATETIME NOT NULL, 
	expiration_time DATETIME, 
	terms TEXT NOT NULL, 
	PRIMARY KEY (agreement, number), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE agreement_watches (
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	stamp BIGINT, 
	state TEXT NOT NULL, 
	termination_time DATETIME, 
	seen_at DATETIME NOT NULL, 
	due_at DATETIME, 
	PRIMARY KEY (agreement, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE agreements (
	"key" TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	agreement_id TEXT NOT NULL, 
	offer_digest TEXT NOT NULL, 
	name TEXT, 
	state TEXT NOT NULL, 
	pools JSON NOT NULL, 
	start_time DATETIME NOT NULL, 
	end_time DATETIME, 
	created_at DATETIME NOT NULL, 
	expiration_time DATETIME, 
	termination_time DATETIME, 
	ended_at DATETIME, 
	end_reason TEXT, 
	version INTEGER NOT NULL, 
	changed_at DATETIME, 
	acceptance TEXT, 
	on_behalf_of TEXT, 
	terms TEXT NOT NULL, preemptible BOOLEAN DEFAULT 0 NOT NULL, followed_at DATETIME, not_followed TEXT, ended_as TEXT, 
	PRIMARY KEY ("key"), 
	CONSTRAINT one_agreement_for_each_id UNIQUE (tenant, agreement_id), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "agreements" VALUES('ce7f15cc6225051a1d41e7d5353daaf6','alice','brokered','4933d149f666c51f9c7499c71debb57112cf144e1253aefbd1c9599358c22f25',NULL,'Observed','["compute"]','2027-02-21 20:00:00.000000','2027-02-22 00:00:00.000000','2027-02-02 01:00:00.000000',NULL,'2027-02-22 00:00:00.000000',NULL,NULL,1,NULL,NULL,NULL,'{"parts":[{"name":"main","pool":"compute","start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"ignored":[],"zone_rules":[],"foreign":[],"price":{"amount":"0.80","currency":"EUR","per":null,"basis":{"rates":{"main":{"amount":"0.20","off_peak":null,"flat":true,"units":"nodes","assurance":1.0}},"start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z"}},"bid":null,"sites":{"main":"north"}}',0,NULL,NULL,NULL);
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('0029');
CREATE TABLE allotments (
	name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	identity TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	floor DOUBLE NOT NULL, 
	peak DOUBLE NOT NULL, 
	"each" JSON NOT NULL, 
	over BOOLEAN NOT NULL, 
	phase TEXT NOT NULL, 
	held DOUBLE NOT NULL, 
	delivered DOUBLE NOT NULL, 
	owed DOUBLE NOT NULL, 
	admitted BOOLEAN NOT NULL, 
	ready BOOLEAN NOT NULL, 
	failures INTEGER NOT NULL, 
	retry_at DATETIME, 
	problem TEXT, burst_limit DOUBLE DEFAULT '0' NOT NULL, members JSON, members_changed BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (name), 
	FOREIGN KEY(pool) REFERENCES pools (name), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE auction_sizes (
	pool TEXT NOT NULL, 
	since DATETIME NOT NULL, 
	size DOUBLE NOT NULL, 
	PRIMARY KEY (pool, since), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE audit_events (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	detail TEXT NOT NULL, project TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "audit_events" VALUES(1,'2026-12-31 06:18:54.872678','local','settings.apply','site','','');
INSERT INTO "audit_events" VALUES(2,'2026-12-31 06:18:56.568172','local','user.add','alice','tenant','');
INSERT INTO "audit_events" VALUES(3,'2027-02-02 01:00:00.000000','alice','agreement.create','ce7f15cc6225051a1d41e7d5353daaf6','brokered','');
INSERT INTO "audit_events" VALUES(4,'2027-02-02 01:00:00.000000','alice','negotiation.open','26efa2823e6b19d95ea2a20f3b08a573','','');
CREATE TABLE best_effort (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	pool TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	"end" DATETIME NOT NULL, 
	unit_hours DOUBLE NOT NULL, 
	price TEXT, 
	currency TEXT, 
	PRIMARY KEY (agreement, part, start), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE bids (
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	"end" DATETIME NOT NULL, 
	PRIMARY KEY (agreement), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE browser_keys (
	digest TEXT NOT NULL, 
	purpose TEXT NOT NULL, 
	account TEXT NOT NULL, 
	password_mark TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, project TEXT, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
CREATE TABLE burst_states (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (agreement, part, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE calibrations (
	pool TEXT NOT NULL, 
	document TEXT, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE certificates (
	fingerprint TEXT NOT NULL, 
	serial TEXT NOT NULL, 
	account TEXT NOT NULL, 
	pem TEXT NOT NULL, thumbprint TEXT DEFAULT '' NOT NULL, key_identifier TEXT DEFAULT '' NOT NULL, 
	PRIMARY KEY (fingerprint), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
CREATE TABLE charges (
	subject TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (subject), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
CREATE TABLE contacts (
	person TEXT NOT NULL, 
	address TEXT, 
	address_is_chosen BOOLEAN NOT NULL, 
	channel TEXT, 
	timezone TEXT, 
	kinds_off JSON NOT NULL, 
	PRIMARY KEY (person), 
	FOREIGN KEY(person) REFERENCES accounts (name)
);
CREATE TABLE credits (
	agreement TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	term TEXT NOT NULL, 
	amount TEXT NOT NULL, 
	currency TEXT NOT NULL, 
	PRIMARY KEY (agreement, at, term), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE degradations (
	id INTEGER NOT NULL, 
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	replaced_at DATETIME, 
	stamp BIGINT, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE enforced_pools (
	name TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	setup TEXT NOT NULL, 
	retiring BOOLEAN NOT NULL, 
	since DATETIME NOT NULL, 
	planned_at DATETIME NOT NULL, 
	checked_at DATETIME, 
	problem TEXT, 
	PRIMARY KEY (name), 
	FOREIGN KEY(name) REFERENCES pools (name)
);
CREATE TABLE idle_notices (
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	given_at DATETIME NOT NULL, 
	release_at DATETIME NOT NULL, 
	PRIMARY KEY (agreement, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE lapses (
	id BIGINT NOT NULL, 
	agreement TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	part TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	owed DOUBLE NOT NULL, 
	delivered DOUBLE NOT NULL, cause TEXT DEFAULT 'back_end' NOT NULL, replayed BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE ledger_changes (
	pool TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	entry_id BIGINT NOT NULL, 
	PRIMARY KEY (pool, version), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE ledger_entries (
	id BIGINT NOT NULL, 
	pool TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	slot TEXT, 
	expires_at DATETIME, 
	part TEXT NOT NULL, calibrated BOOLEAN DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE ledger_snapshots (
	pool TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	data BLOB NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE legs (
	id TEXT NOT NULL, 
	booking TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	agreement_id TEXT NOT NULL, 
	step TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	until DATETIME, 
	problem TEXT, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "legs" VALUES('leg-1ccbbb64ddf20e73aace8b27c9b4d389','ce7f15cc6225051a1d41e7d5353daaf6','alice','brokered','booked','2027-02-02 01:10:00.000000','2027-02-22 00:00:00.000000',NULL,'{"id":"leg-1ccbbb64ddf20e73aace8b27c9b4d389","booking":"ce7f15cc6225051a1d41e7d5353daaf6","tenant":"alice","agreement_id":"brokered","peer":"north","step":"booked","due_at":"2027-02-02T01:10:00Z","parts":[{"name":"main","pool":"compute","start":"2027-02-21T20:00:00Z","end":"2027-02-22T00:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":2.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"held_until":"2027-02-02T01:01:10.124138Z","key":"0a849607a9cefdf47d8fcf7d36ff7da9","version":1,"sites":{"main":"north"},"price":{"amount":"0.80","currency":"EUR","per":null,"basis":null},"preference":null,"pending":false,"decided":true,"confirmed":true,"until":"2027-02-22T00:00:00Z","absent":false,"change":null,"problem":null,"silent_since":null}');
CREATE TABLE maintenance_windows (
	"key" TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	amount DOUBLE, 
	reason TEXT NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE measured_spans (
	pool TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME NOT NULL, 
	PRIMARY KEY (pool, start), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE member_subscriptions (
	subscription TEXT NOT NULL, 
	member TEXT NOT NULL, 
	PRIMARY KEY (subscription), 
	FOREIGN KEY(subscription) REFERENCES subscriptions ("key") ON DELETE CASCADE, 
	FOREIGN KEY(member) REFERENCES accounts (name)
);
CREATE TABLE memberships (
	project TEXT NOT NULL, 
	member TEXT NOT NULL, 
	role TEXT NOT NULL, 
	source TEXT NOT NULL, 
	PRIMARY KEY (project, member), 
	FOREIGN KEY(project) REFERENCES accounts (name), 
	FOREIGN KEY(member) REFERENCES accounts (name)
);
CREATE TABLE negotiations (
	"key" TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	agreement TEXT, 
	rounds INTEGER NOT NULL, 
	committed TEXT, 
	commit_id TEXT, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
INSERT INTO "negotiations" VALUES('26efa2823e6b19d95ea2a20f3b08a573','alice','2027-02-02 02:05:00.000000',NULL,1,NULL,NULL);
CREATE TABLE node_health (
	pool TEXT NOT NULL, 
	health TEXT NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE notice_occasions (
	name TEXT NOT NULL, 
	told_at DATETIME NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE oidc_subjects (
	issuer TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	account TEXT NOT NULL, 
	former_role TEXT, 
	PRIMARY KEY (issuer, subject), 
	UNIQUE (account), 
	FOREIGN KEY(account) REFERENCES accounts (name)
);
CREATE TABLE outbox (
	id BIGINT NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE outbox_notices (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	subscription TEXT NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	FOREIGN KEY(subscription) REFERENCES subscriptions ("key")
);
CREATE TABLE outbox_personal (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	route TEXT NOT NULL, 
	person TEXT NOT NULL, 
	queued_at DATETIME NOT NULL, 
	due_at DATETIME NOT NULL, 
	attempts INTEGER NOT NULL, 
	sent_at DATETIME, 
	document TEXT NOT NULL
);
CREATE TABLE overloads (
	id BIGINT NOT NULL, 
	pool TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	share DOUBLE NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE passed_offers (
	negotiation TEXT NOT NULL, 
	id TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (negotiation, id), 
	FOREIGN KEY(negotiation) REFERENCES negotiations ("key")
);
INSERT INTO "passed_offers" VALUES('26efa2823e6b19d95ea2a20f3b08a573','site-9d306cb8aa32','[{"site":"north","proposal":{"id":"site-d7fed2790e2d","counter_to":"bd96dc7408116916","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":null,"name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":"2027-02-02T01:05:00Z","leeway":[],"changes":[],"refusal":null,"price":{"amount":"0.10","currency":"EUR","per":null,"basis":null},"sites":{"main":"north"}},"negotiation":"469f6a5a1f1fa8037516dcc31e328ac0","version":null,"made_at":null}]');
CREATE TABLE peers (
	name TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "peers" VALUES('north','{"load":null,"asked":2,"answered":2,"booked":1,"failed":0,"seconds":1.6526111230003153,"last_used":1801530002.677552,"problem":null,"problem_at":null,"pools":[{"name":"compute","capacity":10.0,"units":"nodes","assurance":0.99,"correlation":0.25,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":"P60D"},"approval":false,"grace":"PT10M"},{"name":"gpus","capacity":8.0,"units":"gpus","assurance":0.99,"correlation":0.5,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"},{"name":"hall","capacity":2.0,"units":"rooms","assurance":0.99,"correlation":0.5,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":true,"grace":"PT5M"},{"name":"lab","capacity":4.0,"units":"seats","assurance":0.99,"correlation":0.5,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"},{"name":"storage","capacity":100.0,"units":"TiB","assurance":0.99,"correlation":0.5,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"},{"name":"vlans","capacity":10.0,"units":"vlans","assurance":0.99,"correlation":0.5,"description":"","kind":"","attributes":{},"dimensions":{},"constraints":{"min_length":null,"max_length":null,"min_quantity":null,"max_quantity":null,"min_notice":null,"max_notice":null,"max_occurrence":null},"approval":false,"grace":"PT5M"}]}');
CREATE TABLE pool_bursts (
	pool TEXT NOT NULL, 
	revision BIGINT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (pool), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE pools (
	name TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	version BIGINT NOT NULL, 
	removed BOOLEAN NOT NULL, 
	PRIMARY KEY (name)
);
CREATE TABLE proposals (
	negotiation TEXT NOT NULL, 
	id TEXT NOT NULL, 
	round INTEGER NOT NULL, 
	place INTEGER NOT NULL, 
	tenant TEXT NOT NULL, 
	made_at BIGINT NOT NULL, 
	held_until BIGINT, 
	document TEXT NOT NULL, 
	PRIMARY KEY (negotiation, id), 
	FOREIGN KEY(negotiation) REFERENCES negotiations ("key")
);
INSERT INTO "proposals" VALUES('26efa2823e6b19d95ea2a20f3b08a573','bd26c480cfdb40b3',1,0,'alice',1801530000000000,NULL,'{"id":"bd26c480cfdb40b3","counter_to":"compute","stance":"Solicited","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"1687564758a53ec5","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":false,"expires_at":null,"leeway":[],"changes":[],"refusal":null,"price":null,"sites":{}}');
INSERT INTO "proposals" VALUES('26efa2823e6b19d95ea2a20f3b08a573','site-9d306cb8aa32',1,1,'alice',1801530000000000,1801530300000000,'{"id":"site-9d306cb8aa32","counter_to":"bd26c480cfdb40b3","stance":"Acceptable","offer":{"parts":[{"name":"main","pool":"compute","start":"2027-02-26T00:00:00Z","end":"2027-02-26T01:00:00Z","intervals":[{"offset":"PT0S","quantity":{"units":null,"value":1.0,"kind":"constant"}}],"recurrence":"NONE","time_zone":"UTC","group":null,"fixed":[],"optional":[],"term_names":{},"kind":null,"requires":[],"each":{},"duration":null,"trend":null,"skips":[],"spikes":[],"partial_first":false,"from_now":[],"follow":null}],"agreement_id":"1687564758a53ec5","name":null,"expiration_time":null,"initial_termination":null,"choices":[],"zone_rules":[],"foreign":[],"ignored":[],"on_behalf_of":null,"preemptible":false,"preference":null,"budget":null,"bid":null,"wait_until":null,"names_template":false},"by_site":true,"expires_at":"2027-02-02T01:05:00Z","leeway":[],"changes":[],"refusal":null,"price":{"amount":"0.10","currency":"EUR","per":null,"basis":null},"sites":{"main":"north"}}');
CREATE TABLE purses (
	tenant TEXT NOT NULL, 
	available BIGINT NOT NULL, 
	escrowed BIGINT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (tenant), 
	CONSTRAINT no_balance_below_zero CHECK (available >= 0 AND escrowed >= 0), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
CREATE TABLE queued_requests (
	agreement TEXT NOT NULL, 
	position BIGINT, 
	offer TEXT NOT NULL, 
	pools JSON NOT NULL, 
	tried_at DATETIME, 
	stamp BIGINT, 
	obstacle TEXT NOT NULL, 
	PRIMARY KEY (agreement), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE replayed_best_effort (
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	pool TEXT NOT NULL, 
	unit_hours DOUBLE NOT NULL, 
	price TEXT, 
	PRIMARY KEY (agreement, part, start), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE replies (
	digest TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	body BLOB NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "replies" VALUES('17bcb5a8c420bfcee6079bb39ad8703c0c659c55439351426d6a829a45399d37','2027-02-02 01:00:00.000000',X'789C8D93516F82301485FFCAC23B5E0A225BA32666D9DB962CEE65AF177AA95DA0608BC39F3F8A13D1CDCD3469D2F47CE7DE9EDCCE5B8B923F1AC28656D21095A49B35D9BAD296EEF665A12DDF960B6F6734DFEED034644AB4DDCE0D59329FD8A84A73E60DD2F4376D8A46A2D24ACB93D4155E789BA6A93980CD36D4692752E693CA489006B186300812082268AD8FC7DEC6B8AFE9A7457569F1008C9D5938AC6A54DFFAD1EEC38AE26A37EED239C5CEC91D8E149A7A80DAB6BDA8BD5A1FCA075318757D06B451AFEFBD837B4021BA586D97D30930B99FE60324AAAC7B225A65FDAA26DDD34E0369EE876790F99F3197487103535C42F50D507D82F6565D8980C1FBCBF35B9FBDAFB46D5067E42DE7A30915C3883EBDAEFB1BBE3A44B6FC7664613209BAC5781487B304DC8CAA8C2C0C246494E42CCEB25918C641CC908929A344C4511C09C47C3687B16F7FBA521FFEFA3CCB2F0A9E2AFB');
INSERT INTO "replies" VALUES('009c21bd3ccd9105ee35f6228a76f4a63b2a79fafc94077a05a52d264c4cacd1','2027-02-02 01:00:00.000000',X'789C8D935F6F823014C5BFCAC23BB694214AD4C42C7B58B27FD95EF67A814BED0205DB32FCF8A33811D99C86A4A1E9F99D7B7B72BB68347057228F1EA430020C3E232FED8F28E54B6DAADADCEC8A5CEA685B2C9D5AC9685B8332A80AD0ED1A29D4A8BE3A75E439BD34FE4B1B83E220A490FC28B5E597CEC6982A2244271B6CB513CEB349A938E10AA0228CD290509F34DA05AE100B946688DBEE7F5994638B39F1BC130B8B1D2E7AB0FBD4697EB61B7B689D02EB6437070A54D5434DD38C6AAFDFF6E5E92D19747D02347EA7EFBCE98C409AB6B1EA36A723A03237CE7A282D93F68AA08576CB0A65475B0D8933979D40EA32A3C6487E05938FA1EA0AA83A423B2DCE44E0918FA7C7F72E7B57486D4026E8AC16FD9CDE296CA7341D8CE9FDEB5B771EADF7C1AD7E7C3D164E68FB79911FB06948ECA48A043519B0844D310336633E4E636F9ECE0304068C667E4C671084FE820C9DBBDDBF7D90CB0F6AF50D69A13545');
INSERT INTO "replies" VALUES('f0291f4f50477709dab0133336079a7bf96e00e1348382e65b4e109fdbf40474','2027-02-02 01:00:00.000000',X'789CAD566B6FDA3014FD2B15DF533BE1B90822A18E0F9536CA8049D3BE3989493D25766A3B85FEFBD9CED3015A2A554228BEF79C737DFCB8C9FC2850E2509CF86B9C304990C44F85CC0B7977CA522AFC976C312838F55F0AC425E61912EADFE75860FE8A2461D477070D34BC840D114F10A184262D54175D0C9EA5CC7D0044F48C15F63E490EF78C2720E108E5C083700AE0101C8583128E7186A9ECD2F59CCF24585FE21B705D4B42D38C4D35F55AEE9F88D3ABB3D149AD34D64A7A50B310CF1BD2F178ECD55E6ECBF270043AB3B608C7A1C11B6D3803288ED5B20AB54E2D811F9CF0D0906216298B4810E1B01C53C3D618101E1CCF22F18F39BC4F496FE0A47D527E03296F492741AE2C810BFEFCFCB1336BEF102A24A2111E04F3B3D3A9B6ED8115541DACA7C301F33B0DF097F5EE3EC68B813B994DC793D1743C43E3218EC683BB46C450344610899D6FF1104EA27086D0D0AB4AF90F4C499F6435DAA9434E22BCE1EC95C498074D9D2D1639A32A3407178155D856DBAB2B21AAE7659ADA35BE631171926B7F1A57FA5AA30C2F0699BA3D8E5A112E4B2B35A5CDAAD9BF64FEB6BD943B8DDE930C6B2D93147524F0A03775A0E778933D84BEF9FD9D030B6286D7E5C03B13FF9C2B4CE39B3DAD686C39C2E5D8F2E376FDD480BE1B4BE8EBBCA8CBCB0AAE4EED47860CEAAC94CAD50AC17913CD194BFD8865AA3163E3A7C1D6EE2EAB7EA5BDA8E01CD31B0CD60BBD6D281D8B7528583FAD57959526D6DFAABEC2D7D921BA85BCA254DCECE6B16634661A0D33521B4625916F77AAC9F9F22D573A2AAA5A806E66F25795DDAB4429AD88050E5C63B97C368FB58C55C15CC060B3873B83B1C356489CAD616FDEEF2F2168BB13E837AD7E1F36DDD46A7106D16DCF7B1684B137894633181DE27004C361A97B09D94AAC4E39E1A68675C3A1676EF8B8BCE1D7D09D99708C24E34167CEBDC66DC15AA25A57D9155A4611CE250A530C820EB182A9EF1E7FC349543DA24CDB0AE0BD0BF556340193AC8EF35BB0FABD2DB34DA41C7684366A7377A4AE90EBADD607B3C499A149E87759401997CF65C68C2BB146017C6203AD57AD3ABD5C1595025C11E96EE22548F53919FC077A73C734');
CREATE TABLE seen_requests (
	digest TEXT NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE settings (
	name TEXT NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "settings" VALUES('site','{"allowance":{"negotiations":200,"rounds":20,"holds":50,"hold_time":"PT5M","idle_holding":"PT30M"},"allowances":{},"require_signatures":false,"rate_limit":null,"rate_limits":{},"callback_urls":[],"priorities":{},"enforcement":{},"meters":{},"idle_release":{},"credits":{"currency":null,"max_credit":"0"},"sharing":{"slas":[],"quotas":[],"members":{}},"tariff":{"currency":"EUR","rates":{},"exchange":{},"currencies":{},"off_peak":{},"auctions":{},"bank":null},"brokering":{"peers":{"north":{"url":"https://north.example/services/AgreementFactory","user":"broker","password_file":"/etc/quartermaster/peer.secret","certificate":null,"key":null,"trust":null,"tls_ca":null,"tls_certificate":null,"tls_key":null}},"selector":"record","deadline":"PT5S","depth":3},"oidc":null,"retention":{"agreements":null,"audit":null,"usage":null},"notices":{"url":"","timezone":"UTC","lead":"PT1H","mail":null,"channels":{}}}');
INSERT INTO "settings" VALUES('broker secret','e2f6d8ce3a5a00e788e2266622b0f839d2f8b04d9957d0ec9de5b2602fea5f1f');
CREATE TABLE site_clock (
	id INTEGER NOT NULL, 
	document TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE site_keys (
	id INTEGER NOT NULL, 
	certificate TEXT NOT NULL, 
	private_key TEXT, 
	PRIMARY KEY (id)
);
CREATE TABLE subscriptions (
	"key" TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	agreement TEXT, 
	endpoint TEXT NOT NULL, 
	events JSON NOT NULL, 
	until DATETIME NOT NULL, 
	told_until DATETIME NOT NULL, 
	PRIMARY KEY ("key"), 
	FOREIGN KEY(tenant) REFERENCES accounts (name), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE TABLE tickets (
	id TEXT NOT NULL, 
	source TEXT NOT NULL, 
	keeper TEXT NOT NULL, 
	proposal TEXT NOT NULL, 
	holder TEXT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(source) REFERENCES negotiations ("key"), 
	FOREIGN KEY(keeper) REFERENCES negotiations ("key")
);
CREATE TABLE tokens (
	digest TEXT NOT NULL, 
	account TEXT NOT NULL, 
	name TEXT NOT NULL, 
	role TEXT NOT NULL, 
	read_only BOOLEAN NOT NULL, 
	project TEXT, 
	parent TEXT, 
	created_at DATETIME NOT NULL, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (digest), 
	FOREIGN KEY(account) REFERENCES accounts (name), 
	FOREIGN KEY(project) REFERENCES accounts (name)
);
CREATE TABLE told_terminations (
	agreement TEXT NOT NULL, 
	subscription TEXT NOT NULL, 
	termination_time DATETIME NOT NULL, 
	passed BOOLEAN NOT NULL, 
	PRIMARY KEY (agreement, subscription, termination_time, passed), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(subscription) REFERENCES subscriptions ("key")
);
CREATE TABLE transfers (
	id INTEGER NOT NULL, 
	at DATETIME NOT NULL, 
	tenant TEXT NOT NULL, 
	debit TEXT NOT NULL, 
	credit TEXT NOT NULL, 
	amount BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	balance BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(tenant) REFERENCES accounts (name)
);
CREATE TABLE unmet_demands (
	pool TEXT NOT NULL, 
	tenant TEXT NOT NULL, 
	start DATETIME NOT NULL, 
	"end" DATETIME, 
	expires_at DATETIME NOT NULL, 
	PRIMARY KEY (pool, tenant, start)
);
CREATE TABLE usage_days (
	series INTEGER NOT NULL, 
	day BIGINT NOT NULL, 
	source INTEGER NOT NULL, 
	latest BIGINT NOT NULL, 
	is_final BOOLEAN NOT NULL, 
	steps BLOB NOT NULL, 
	PRIMARY KEY (series, day, source), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
CREATE TABLE usage_readings (
	series INTEGER NOT NULL, 
	instant BIGINT NOT NULL, 
	used DOUBLE NOT NULL, 
	waiting DOUBLE NOT NULL, 
	PRIMARY KEY (series, instant), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
CREATE TABLE usage_samples (
	series INTEGER NOT NULL, 
	instant BIGINT NOT NULL, 
	amount DOUBLE NOT NULL, 
	PRIMARY KEY (series, instant), 
	FOREIGN KEY(series) REFERENCES usage_series (id)
);
CREATE TABLE usage_series (
	id INTEGER NOT NULL, 
	agreement TEXT NOT NULL, 
	part TEXT NOT NULL, 
	pool TEXT NOT NULL, 
	latest BIGINT NOT NULL, 
	PRIMARY KEY (id), 
	CONSTRAINT one_series_for_each_part UNIQUE (agreement, part, pool), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key"), 
	FOREIGN KEY(pool) REFERENCES pools (name)
);
CREATE TABLE verdicts (
	agreement TEXT NOT NULL, 
	term TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	open_since DATETIME NOT NULL, 
	stopped_at DATETIME, 
	due_at DATETIME, 
	document TEXT NOT NULL, 
	PRIMARY KEY (agreement, term), 
	FOREIGN KEY(agreement) REFERENCES agreements ("key")
);
CREATE INDEX certificates_by_serial ON certificates (serial);
CREATE INDEX seen_requests_by_expiry ON seen_requests (expires_at);
CREATE INDEX entries_by_owner ON ledger_entries (owner);
CREATE INDEX entries_by_slot ON ledger_entries (slot);
CREATE INDEX entries_by_expiry ON ledger_entries (pool, expires_at);
CREATE INDEX negotiations_by_tenant ON negotiations (tenant, expires_at);
CREATE INDEX proposals_by_hold ON proposals (tenant, held_until, made_at);
CREATE INDEX outbox_by_due_time ON outbox (due_at);
CREATE INDEX series_by_latest ON usage_series (pool, latest);
CREATE INDEX degradations_by_agreement ON degradations (agreement);
CREATE INDEX degradations_by_pool ON degradations (replaced_at, pool);
CREATE INDEX watches_by_stamp ON agreement_watches (pool, stamp);
CREATE INDEX allotments_by_pool ON allotments (pool);
CREATE INDEX allotments_by_agreement ON allotments (agreement);
CREATE INDEX lapses_by_agreement ON lapses (agreement);
CREATE INDEX lapses_by_end ON lapses (pool, "end");
CREATE INDEX verdicts_by_due_time ON verdicts (due_at);
CREATE INDEX credits_by_time ON credits (at);
CREATE INDEX subscriptions_by_tenant ON subscriptions (tenant, until);
CREATE INDEX subscriptions_by_agreement ON subscriptions (agreement);
CREATE INDEX told_by_subscription ON told_terminations (subscription, termination_time);
CREATE INDEX notices_in_order ON outbox_notices (subscription, id);
CREATE INDEX agreements_by_termination_time ON agreements (termination_time);
CREATE INDEX entries_by_tenant ON ledger_entries (tenant);
CREATE INDEX legs_by_booking ON legs (booking);
CREATE INDEX legs_by_agreement_id ON legs (tenant, agreement_id);
CREATE INDEX legs_by_due_time ON legs (due_at);
CREATE UNIQUE INDEX tickets_by_keeper ON tickets (keeper);
CREATE UNIQUE INDEX tickets_by_source ON tickets (source);
CREATE INDEX transfers_by_tenant ON transfers (tenant, at);
CREATE INDEX charges_by_tenant ON charges (tenant, due_at);
CREATE INDEX charges_by_due_time ON charges (due_at);
CREATE INDEX bids_by_end ON bids (pool, "end");
CREATE INDEX browser_keys_by_account ON browser_keys (account);
CREATE INDEX burst_states_by_pool ON burst_states (pool);
CREATE INDEX best_effort_by_end ON best_effort (pool, "end");
CREATE INDEX usage_days_to_average ON usage_days (is_final, day);
CREATE INDEX replies_by_time ON replies (at);
CREATE INDEX agreements_by_tenant ON agreements (tenant, termination_time, ended_at, state, version, "key");
CREATE INDEX memberships_by_member ON memberships (member);
CREATE INDEX queue_by_position ON queued_requests (position);
CREATE UNIQUE INDEX tokens_by_name ON tokens (account, name);
CREATE INDEX personal_by_reader ON outbox_personal (route, person);
CREATE INDEX agreements_by_ending ON agreements (tenant, ended_at, "key");
CREATE INDEX audit_events_by_subject ON audit_events (subject);
CREATE INDEX certificates_by_thumbprint ON certificates (thumbprint);
CREATE INDEX certificates_by_key_identifier ON certificates (key_identifier);
DELETE FROM "sqlite_sequence";
COMMIT;
