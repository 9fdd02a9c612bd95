BEGIN TRANSACTION;
CREATE TABLE grants (
	hash VARCHAR NOT NULL, 
	token_id VARCHAR NOT NULL, 
	single_use BOOLEAN NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	CONSTRAINT pk_grants PRIMARY KEY (hash)
);
INSERT INTO "grants" VALUES('d84a702cf9608683696b6783414d80e267896f101d227e0b89505bff2dac4957','admin',1,1.79890350717026591305e+09);
CREATE TABLE inbox (
	"key" TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_inbox PRIMARY KEY ("key")
);
CREATE TABLE issues (
	id VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	closed BOOLEAN NOT NULL, 
	state VARCHAR NOT NULL, 
	CONSTRAINT pk_issues PRIMARY KEY (id)
);
INSERT INTO "issues" VALUES('LIB-1','LIB',0,'{"record":{"id":"LIB-1","project":"LIB","repository":"acme/lib","kind":"tracking","title":"PR #1: Break two tests","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"1300f89dafeb9c7471537ae56bece24452919ce7b74836feef081083920e8474"},"task":null,"created_at":"2027-01-02T14:55:07.362931Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('LIB-2','LIB',0,'{"record":{"id":"LIB-2","project":"LIB","repository":"acme/lib","kind":"tracking","title":"PR #2: Skip two tests","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"1300f89dafeb9c7471537ae56bece24452919ce7b74836feef081083920e8474"},"task":null,"created_at":"2027-01-02T14:55:07.791298Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('LIB-3','LIB',0,'{"record":{"id":"LIB-3","project":"LIB","repository":"acme/lib","kind":"tracking","title":"PR #3: A clean change","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"1300f89dafeb9c7471537ae56bece24452919ce7b74836feef081083920e8474"},"task":null,"created_at":"2027-01-02T14:55:08.323528Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('OPS-1','OPS',0,'{"record":{"id":"OPS-1","project":"OPS","repository":"acme/ops","kind":"tracking","title":"PR #1: Its check cannot start","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"636a2655860e2720f100f76c800390a2a385e5147740d00971e135718d3f3cf9"},"task":null,"created_at":"2027-01-02T14:55:08.499407Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('WEB-1','WEB',0,'{"record":{"id":"WEB-1","project":"WEB","repository":"acme/web","kind":"tracking","title":"PR #2: Two defects","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"openai-chat","reviewer_model":"scripted","reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"f5f71a8200652a22bc650eaab7667a4db059fdbbca73bebc092f9fa5e1111f78"},"task":null,"created_at":"2027-01-02T14:55:08.653177Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('WEB-2','WEB',0,'{"record":{"id":"WEB-2","project":"WEB","repository":"acme/web","kind":"tracking","title":"PR #3: One defect","body":"","automatic_review_enabled":null,"policy":{"automatic_review_enabled":true,"reviewer_provider":"openai-chat","reviewer_model":"scripted","reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"f5f71a8200652a22bc650eaab7667a4db059fdbbca73bebc092f9fa5e1111f78"},"task":null,"created_at":"2027-01-02T14:55:08.877951Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('WEB-3','WEB',0,'{"record":{"id":"WEB-3","project":"WEB","repository":"acme/web","kind":"task","title":"Add discounts","body":"","automatic_review_enabled":true,"policy":{"automatic_review_enabled":true,"reviewer_provider":"openai-chat","reviewer_model":"scripted","reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50,"sha256":"f5f71a8200652a22bc650eaab7667a4db059fdbbca73bebc092f9fa5e1111f78"},"task":{"prompt":"Add discounts","create_pull_request":true,"review_after_publish":true},"created_at":"2027-01-02T14:55:09.402164Z","revision":2},"closed":false,"closed_serial":-1}');
INSERT INTO "issues" VALUES('WEB-4','WEB',0,'{"record":{"id":"WEB-4","project":"WEB","repository":"acme/web","kind":"task","title":"Add gift cards","body":"","automatic_review_enabled":true,"policy":null,"task":{"prompt":"Add gift cards","create_pull_request":true,"review_after_publish":true},"created_at":"2027-01-02T14:55:09.703792Z","revision":1},"closed":false,"closed_serial":-1}');
CREATE TABLE outbox (
	id TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	body BLOB NOT NULL, 
	traceparent TEXT, 
	timer TEXT, 
	due_at DOUBLE NOT NULL, 
	epoch TEXT NOT NULL, 
	CONSTRAINT pk_outbox PRIMARY KEY (id)
);
CREATE TABLE projects (
	"key" VARCHAR NOT NULL, 
	repository VARCHAR NOT NULL, 
	repository_id BIGINT, 
	state VARCHAR NOT NULL, 
	CONSTRAINT pk_projects PRIMARY KEY ("key"), 
	CONSTRAINT uq_projects_repository UNIQUE (repository)
);
INSERT INTO "projects" VALUES('LIB','acme/lib',3000000002,'{"key":"LIB","repository":"acme/lib","repository_id":3000000002,"settings":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":5,"block_on":"high","approve_on_checks":true,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50},"problem":null,"disabled":["The thread of a fixed finding gets a reply, and is not resolved. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation.","Approved merges are refused. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation."],"issue_count":3,"watch_revision":1,"status_serial":1,"gate_serial":1,"switches":1,"unsurveyed_at":null,"baseline":{}}');
INSERT INTO "projects" VALUES('OPS','acme/ops',3000000057,'{"key":"OPS","repository":"acme/ops","repository_id":3000000057,"settings":{"automatic_review_enabled":true,"reviewer_provider":"checks","reviewer_model":null,"reviewer_instructions":null,"mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50},"problem":null,"disabled":["The thread of a fixed finding gets a reply, and is not resolved. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation.","Approved merges are refused. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation."],"issue_count":1,"watch_revision":1,"status_serial":1,"gate_serial":0,"switches":1,"unsurveyed_at":null,"baseline":{}}');
INSERT INTO "projects" VALUES('WEB','acme/web',3000000069,'{"key":"WEB","repository":"acme/web","repository_id":3000000069,"settings":{"automatic_review_enabled":true,"reviewer_provider":null,"reviewer_model":null,"reviewer_instructions":"Mind the money.","mode":"gate","admission":"auto","max_attempts":3,"block_on":"high","approve_on_checks":false,"wait_for_ci":false,"ci_settle_s":20.0,"ci_deadline_s":3600.0,"run_timeout_s":1200.0,"max_run_tokens":1000000,"max_issue_cost_usd":20.0,"max_issue_rounds":50},"problem":null,"disabled":["The thread of a fixed finding gets a reply, and is not resolved. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation.","Approved merges are refused. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation."],"issue_count":4,"watch_revision":1,"status_serial":1,"gate_serial":0,"switches":1,"unsurveyed_at":null,"baseline":{"1":{"sha":"dc0a0370892d14f5f53324139049402ea0f044c3","base":"main"}}}');
CREATE TABLE pull_requests (
	project VARCHAR NOT NULL, 
	number INTEGER NOT NULL, 
	linked BOOLEAN NOT NULL, 
	open BOOLEAN NOT NULL, 
	state VARCHAR NOT NULL, 
	CONSTRAINT pk_pull_requests PRIMARY KEY (project, number)
);
INSERT INTO "pull_requests" VALUES('LIB',1,1,1,'{"facts":{"project":"LIB","number":1,"serial":1798901707356,"head":{"sha":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","base":"main"},"state":"open","draft":false,"fork":false,"branch":"break-both","title":"Break two tests","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/1","created_at":"2027-01-02T14:55:07Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"LIB-1","switches":1,"continued":null,"gate":null}');
INSERT INTO "pull_requests" VALUES('LIB',2,1,1,'{"facts":{"project":"LIB","number":2,"serial":1798901707788,"head":{"sha":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","base":"main"},"state":"open","draft":false,"fork":false,"branch":"skip-both","title":"Skip two tests","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/2","created_at":"2027-01-02T14:55:07Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"LIB-2","switches":1,"continued":null,"gate":null}');
INSERT INTO "pull_requests" VALUES('LIB',3,1,1,'{"facts":{"project":"LIB","number":3,"serial":1798901708320,"head":{"sha":"0964d2ff95ebd3c269e417af593c69ec207b28eb","base":"main"},"state":"open","draft":false,"fork":false,"branch":"clean","title":"A clean change","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/3","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"LIB-3","switches":1,"continued":null,"gate":null}');
INSERT INTO "pull_requests" VALUES('LIB',4,0,1,'{"facts":{"project":"LIB","number":4,"serial":1798901708459,"head":{"sha":"f28a17d55db8db3d2dd251e8fee21705882c9020","base":"main"},"state":"open","draft":false,"fork":true,"branch":"forked","title":"Change forked","body":"","author":"stranger","url":"http://127.0.0.1:9/acme/lib/pull/4","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":null,"switches":1,"continued":null,"gate":{"project":"LIB","number":4,"issue_id":null,"serial":1,"head":{"sha":"f28a17d55db8db3d2dd251e8fee21705882c9020","base":"main"},"state":"action_required","reason":"Pull requests from forks are never reviewed or run. A person''s approval of this commit lets it pass.","only_if_required":true}}');
INSERT INTO "pull_requests" VALUES('OPS',1,1,1,'{"facts":{"project":"OPS","number":1,"serial":1798901708495,"head":{"sha":"99e6caff86371924adb65935ecf53ee1b496ad39","base":"main"},"state":"open","draft":false,"fork":false,"branch":"unchecked","title":"Its check cannot start","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/ops/pull/1","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"OPS-1","switches":1,"continued":null,"gate":null}');
INSERT INTO "pull_requests" VALUES('WEB',2,1,1,'{"facts":{"project":"WEB","number":2,"serial":1798901708649,"head":{"sha":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","base":"main"},"state":"open","draft":false,"fork":false,"branch":"two-defects","title":"Two defects","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/web/pull/2","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"WEB-1","switches":1,"continued":null,"gate":null}');
INSERT INTO "pull_requests" VALUES('WEB',3,1,1,'{"facts":{"project":"WEB","number":3,"serial":1798901708875,"head":{"sha":"856648074dfcf2c6ec1757326e13129d152e9487","base":"main"},"state":"open","draft":false,"fork":false,"branch":"one-defect","title":"One defect","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/web/pull/3","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"WEB-2","switches":1,"continued":null,"gate":null}');
INSERT INTO "pull_requests" VALUES('WEB',4,1,1,'{"facts":{"project":"WEB","number":4,"serial":1798901709573,"head":{"sha":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main"},"state":"open","draft":false,"fork":false,"branch":"agent/web-3-add-discounts","title":"Add discounts","body":"A coding agent wrote this for WEB-3, from this prompt:\n\n\n```text\nAdd discounts\n```","author":"patchgate[bot]","url":"http://127.0.0.1:9/acme/web/pull/4","created_at":"2027-01-02T14:55:09Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]},"issue_id":"WEB-3","switches":1,"continued":null,"gate":null}');
CREATE TABLE runtime_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT runtime_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "runtime_version" VALUES('0001');
CREATE TABLE service_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT service_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "service_version" VALUES('0001');
CREATE TABLE tokens (
	position INTEGER NOT NULL, 
	id VARCHAR NOT NULL, 
	hash VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	role VARCHAR NOT NULL, 
	created_at DOUBLE NOT NULL, 
	revoked BOOLEAN NOT NULL, 
	CONSTRAINT pk_tokens PRIMARY KEY (position), 
	CONSTRAINT uq_tokens_hash UNIQUE (hash), 
	CONSTRAINT uq_tokens_id UNIQUE (id)
);
INSERT INTO "tokens" VALUES(1,'admin','6486ce54eecb91022c863d80d7f729f33d2555acf0c260031552d521aa235930','admin','admin',1.79890170620066094401e+09,0);
INSERT INTO "tokens" VALUES(2,'96cd7f491ca5','f53ce78709b7681fc03bb2fb9195d68786678b3e3f2a4c83471b8fd9829762fe','wall display','viewer',1.7989017072858319282e+09,0);
INSERT INTO "tokens" VALUES(3,'bb25ed2eb826','992a6ed5d14bd8b3af7d48fad2e06887bf9bf74f482ca8d27ef7d702c4940c85','old laptop','admin',1.79890170729161310192e+09,1);
INSERT INTO "tokens" VALUES(4,'f20b2980cb8f','e8365241c528e3622b7f405f849946303de0841565f3791ce4ad609ba0b3a1de','builder','host',1.7989017090601990223e+09,0);
CREATE INDEX ix_inbox_at ON inbox (at);
CREATE INDEX ix_outbox_epoch_due_at ON outbox (epoch, due_at);
CREATE INDEX ix_outbox_timer ON outbox (timer);
CREATE INDEX ix_grants_expires_at ON grants (expires_at);
CREATE INDEX ix_issues_project_closed ON issues (project, closed);
CREATE INDEX ix_projects_repository_id ON projects (repository_id);
CREATE INDEX ix_pull_requests_project_linked_open ON pull_requests (project, linked, open);
COMMIT;
