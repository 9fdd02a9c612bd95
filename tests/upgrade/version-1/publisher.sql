BEGIN TRANSACTION;
CREATE TABLE commit_check (
	project VARCHAR NOT NULL, 
	sha VARCHAR NOT NULL, 
	shown_json VARCHAR NOT NULL, 
	unfinished_run_id BIGINT, 
	CONSTRAINT pk_commit_check PRIMARY KEY (project, sha)
);
INSERT INTO "commit_check" VALUES('LIB','e9666668f6ded5efb42d54a6f8e2b662ed454ca7','{"state":"failure","reason":"The review requested changes. That makes 1 of 5 attempts. Push, retry the review, or continue with human review.","issue_id":"LIB-1"}',NULL);
INSERT INTO "commit_check" VALUES('LIB','4877ef78b7e515e0c9b6a31b3de3259e06bc0a23','{"state":"neutral","reason":"The review commented on this commit, and found nothing that blocks it.","issue_id":"LIB-2"}',NULL);
INSERT INTO "commit_check" VALUES('LIB','0964d2ff95ebd3c269e417af593c69ec207b28eb','{"state":"success","reason":"The review approved this commit.","issue_id":"LIB-3"}',NULL);
INSERT INTO "commit_check" VALUES('OPS','99e6caff86371924adb65935ecf53ee1b496ad39','{"state":"action_required","reason":"The review of this commit was incomplete. Push, retry the review, or continue with human review.","issue_id":"OPS-1"}',NULL);
INSERT INTO "commit_check" VALUES('WEB','60a78bb8896c4de8f49ed1989d70a02f18b16d47','{"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","issue_id":"WEB-1"}',NULL);
INSERT INTO "commit_check" VALUES('WEB','856648074dfcf2c6ec1757326e13129d152e9487','{"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","issue_id":"WEB-2"}',NULL);
INSERT INTO "commit_check" VALUES('WEB','b4e2bf488f38db105692290527fd4e913dce3ed1','{"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","issue_id":"WEB-3"}',NULL);
CREATE TABLE inbox (
	"key" TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	CONSTRAINT pk_inbox PRIMARY KEY ("key")
);
CREATE TABLE job (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	project VARCHAR NOT NULL, 
	queue VARCHAR NOT NULL, 
	kind VARCHAR NOT NULL, 
	payload VARCHAR NOT NULL, 
	rank INTEGER NOT NULL, 
	writes BOOLEAN NOT NULL, 
	due_at DOUBLE NOT NULL, 
	lease VARCHAR, 
	lease_until DOUBLE NOT NULL, 
	tries INTEGER NOT NULL, 
	traceparent VARCHAR
);
INSERT INTO "job" VALUES(5,'LIB','LIB/repository','Reconcile','{"locate":false,"accepted":false,"baseline":{}}',0,0,1.79890176734943890574e+09,NULL,0.0,0,NULL);
INSERT INTO "job" VALUES(30,'OPS','OPS/repository','Reconcile','{"locate":false,"accepted":false,"baseline":{}}',0,0,1.79890176849815511704e+09,NULL,0.0,0,NULL);
INSERT INTO "job" VALUES(40,'WEB','WEB/repository','Reconcile','{"locate":false,"accepted":false,"baseline":{}}',0,0,1.79890176865169811246e+09,NULL,0.0,0,NULL);
CREATE TABLE lane (
	installation_id BIGINT NOT NULL, 
	blocked_until DOUBLE NOT NULL, 
	paced_until DOUBLE NOT NULL, 
	CONSTRAINT pk_lane PRIMARY KEY (installation_id)
);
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
CREATE TABLE pull_request (
	project VARCHAR NOT NULL, 
	number INTEGER NOT NULL, 
	sha VARCHAR NOT NULL, 
	base VARCHAR NOT NULL, 
	open BOOLEAN NOT NULL, 
	draft BOOLEAN NOT NULL, 
	dormant BOOLEAN NOT NULL, 
	facts_json VARCHAR, 
	gate_json VARCHAR, 
	heard JSON NOT NULL, 
	heard_until DOUBLE, 
	ci_changed_at DOUBLE NOT NULL, 
	ci_due_at DOUBLE, 
	CONSTRAINT pk_pull_request PRIMARY KEY (project, number)
);
INSERT INTO "pull_request" VALUES('LIB',1,'e9666668f6ded5efb42d54a6f8e2b662ed454ca7','main',1,0,0,'{"project":"LIB","number":1,"serial":1798901707356,"head":{"sha":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","base":"main"},"state":"open","draft":false,"fork":false,"branch":"break-both","title":"Break two tests","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/1","created_at":"2027-01-02T14:55:07Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"LIB","number":1,"issue_id":"LIB-1","serial":1798901707629,"head":{"sha":"e9666668f6ded5efb42d54a6f8e2b662ed454ca7","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 5 attempts. Push, retry the review, or continue with human review.","only_if_required":false}','["review:3000000010", "comment:3000000018", "inline:3000000020", "review:3000000021"]',NULL,1798901707.35683,1798901707.35683);
INSERT INTO "pull_request" VALUES('LIB',2,'4877ef78b7e515e0c9b6a31b3de3259e06bc0a23','main',1,0,0,'{"project":"LIB","number":2,"serial":1798901707788,"head":{"sha":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","base":"main"},"state":"open","draft":false,"fork":false,"branch":"skip-both","title":"Skip two tests","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/2","created_at":"2027-01-02T14:55:07Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"LIB","number":2,"issue_id":"LIB-2","serial":1798901708097,"head":{"sha":"4877ef78b7e515e0c9b6a31b3de3259e06bc0a23","base":"main"},"state":"neutral","reason":"The review commented on this commit, and found nothing that blocks it.","only_if_required":false}','["review:3000000030", "comment:3000000038", "inline:3000000040", "review:3000000041"]',NULL,1.79890170778852605823e+09,1.79890170778852605823e+09);
INSERT INTO "pull_request" VALUES('LIB',3,'0964d2ff95ebd3c269e417af593c69ec207b28eb','main',1,0,0,'{"project":"LIB","number":3,"serial":1798901708320,"head":{"sha":"0964d2ff95ebd3c269e417af593c69ec207b28eb","base":"main"},"state":"open","draft":false,"fork":false,"branch":"clean","title":"A clean change","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/lib/pull/3","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"LIB","number":3,"issue_id":"LIB-3","serial":1798901708430,"head":{"sha":"0964d2ff95ebd3c269e417af593c69ec207b28eb","base":"main"},"state":"success","reason":"The review approved this commit.","only_if_required":false}','["review:3000000050"]',NULL,1.7989017083208179474e+09,1.7989017083208179474e+09);
INSERT INTO "pull_request" VALUES('LIB',4,'f28a17d55db8db3d2dd251e8fee21705882c9020','main',1,0,0,'{"project":"LIB","number":4,"serial":1798901708459,"head":{"sha":"f28a17d55db8db3d2dd251e8fee21705882c9020","base":"main"},"state":"open","draft":false,"fork":true,"branch":"forked","title":"Change forked","body":"","author":"stranger","url":"http://127.0.0.1:9/acme/lib/pull/4","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"LIB","number":4,"issue_id":null,"serial":1,"head":{"sha":"f28a17d55db8db3d2dd251e8fee21705882c9020","base":"main"},"state":"action_required","reason":"Pull requests from forks are never reviewed or run. A person''s approval of this commit lets it pass.","only_if_required":true}','[]',NULL,1.79890170845938897128e+09,NULL);
INSERT INTO "pull_request" VALUES('OPS',1,'99e6caff86371924adb65935ecf53ee1b496ad39','main',1,0,0,'{"project":"OPS","number":1,"serial":1798901708495,"head":{"sha":"99e6caff86371924adb65935ecf53ee1b496ad39","base":"main"},"state":"open","draft":false,"fork":false,"branch":"unchecked","title":"Its check cannot start","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/ops/pull/1","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"OPS","number":1,"issue_id":"OPS-1","serial":1798901708583,"head":{"sha":"99e6caff86371924adb65935ecf53ee1b496ad39","base":"main"},"state":"action_required","reason":"The review of this commit was incomplete. Push, retry the review, or continue with human review.","only_if_required":false}','["review:3000000065"]',NULL,1.79890170849581289289e+09,1.79890170849581289289e+09);
INSERT INTO "pull_request" VALUES('WEB',1,'dc0a0370892d14f5f53324139049402ea0f044c3','main',1,0,1,NULL,NULL,'[]',NULL,0.0,NULL);
INSERT INTO "pull_request" VALUES('WEB',2,'60a78bb8896c4de8f49ed1989d70a02f18b16d47','main',1,0,0,'{"project":"WEB","number":2,"serial":1798901708649,"head":{"sha":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","base":"main"},"state":"open","draft":false,"fork":false,"branch":"two-defects","title":"Two defects","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/web/pull/2","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"WEB","number":2,"issue_id":"WEB-1","serial":1798901708754,"head":{"sha":"60a78bb8896c4de8f49ed1989d70a02f18b16d47","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","only_if_required":false}','["review:3000000080", "comment:3000000088", "inline:3000000090", "review:3000000091"]',NULL,1.79890170864980697635e+09,1.79890170864980697635e+09);
INSERT INTO "pull_request" VALUES('WEB',3,'856648074dfcf2c6ec1757326e13129d152e9487','main',1,0,0,'{"project":"WEB","number":3,"serial":1798901708875,"head":{"sha":"856648074dfcf2c6ec1757326e13129d152e9487","base":"main"},"state":"open","draft":false,"fork":false,"branch":"one-defect","title":"One defect","body":"","author":"mock-developer","url":"http://127.0.0.1:9/acme/web/pull/3","created_at":"2027-01-02T14:55:08Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"WEB","number":3,"issue_id":"WEB-2","serial":1798901708944,"head":{"sha":"856648074dfcf2c6ec1757326e13129d152e9487","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","only_if_required":false}','["review:3000000100", "comment:3000000106", "inline:3000000108", "review:3000000109"]',NULL,1.79890170887561893467e+09,1.79890170887561893467e+09);
INSERT INTO "pull_request" VALUES('WEB',4,'b4e2bf488f38db105692290527fd4e913dce3ed1','main',1,0,0,'{"project":"WEB","number":4,"serial":1798901709573,"head":{"sha":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main"},"state":"open","draft":false,"fork":false,"branch":"agent/web-3-add-discounts","title":"Add discounts","body":"A coding agent wrote this for WEB-3, from this prompt:\n\n\n```text\nAdd discounts\n```","author":"patchgate[bot]","url":"http://127.0.0.1:9/acme/web/pull/4","created_at":"2027-01-02T14:55:09Z","ci":{"state":"none","failing":[],"pending":[],"detail":""},"reviews":[]}','{"project":"WEB","number":4,"issue_id":"WEB-3","serial":1798901709680,"head":{"sha":"b4e2bf488f38db105692290527fd4e913dce3ed1","base":"main"},"state":"failure","reason":"The review requested changes. That makes 1 of 3 attempts. Push, retry the review, or continue with human review.","only_if_required":false}','["review:3000000117"]',NULL,1.79890170957361888882e+09,1.79890170957361888882e+09);
CREATE TABLE repository (
	project VARCHAR NOT NULL, 
	revision BIGINT NOT NULL, 
	named VARCHAR NOT NULL, 
	name VARCHAR NOT NULL, 
	id BIGINT, 
	pinned BOOLEAN NOT NULL, 
	reachable BOOLEAN NOT NULL, 
	installation_id BIGINT NOT NULL, 
	permissions JSON NOT NULL, 
	generation INTEGER NOT NULL, 
	default_branch VARCHAR NOT NULL, 
	clone_url VARCHAR NOT NULL, 
	since DOUBLE NOT NULL, 
	located_at DOUBLE NOT NULL, 
	problem VARCHAR, 
	disabled JSON NOT NULL, 
	serial BIGINT NOT NULL, 
	CONSTRAINT pk_repository PRIMARY KEY (project)
);
INSERT INTO "repository" VALUES('LIB',1,'acme/lib','acme/lib',3000000002,1,1,3000000001,'{"metadata": "read", "pull_requests": "write", "checks": "write", "contents": "read", "statuses": "read", "issues": "read"}',1,'main','http://127.0.0.1:9/acme/lib.git',1798901707.0,1798901707.34745,NULL,'{"threads": "The thread of a fixed finding gets a reply, and is not resolved. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation.", "merging": "Approved merges are refused. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation."}',1);
INSERT INTO "repository" VALUES('OPS',1,'acme/ops','acme/ops',3000000057,1,1,3000000001,'{"metadata": "read", "pull_requests": "write", "checks": "write", "contents": "read", "statuses": "read", "issues": "read"}',1,'main','http://127.0.0.1:9/acme/ops.git',1798901708.0,1.79890170849234294894e+09,NULL,'{"threads": "The thread of a fixed finding gets a reply, and is not resolved. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation.", "merging": "Approved merges are refused. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation."}',1);
INSERT INTO "repository" VALUES('WEB',1,'acme/web','acme/web',3000000069,1,1,3000000001,'{"metadata": "read", "pull_requests": "write", "checks": "write", "contents": "read", "statuses": "read", "issues": "read"}',1,'main','http://127.0.0.1:9/acme/web.git',1798901708.0,1.7989017086474618912e+09,NULL,'{"threads": "The thread of a fixed finding gets a reply, and is not resolved. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation.", "merging": "Approved merges are refused. Grant Contents: Read & write. An App''s new permission must also be accepted on the installation."}',1);
CREATE TABLE round_review (
	round_id VARCHAR NOT NULL, 
	project VARCHAR NOT NULL, 
	number INTEGER NOT NULL, 
	sha VARCHAR NOT NULL, 
	base VARCHAR NOT NULL, 
	sends INTEGER NOT NULL, 
	in_doubt_until DOUBLE NOT NULL, 
	inline JSON NOT NULL, 
	review_id BIGINT, 
	url VARCHAR NOT NULL, 
	standing VARCHAR, 
	withdrawn VARCHAR, 
	CONSTRAINT pk_round_review PRIMARY KEY (round_id)
);
INSERT INTO "round_review" VALUES('round-d6ea65da36c8fbcdb9ed','LIB',1,'e9666668f6ded5efb42d54a6f8e2b662ed454ca7','main',1,1.79890173762216091157e+09,'["ae121378dcb9", "b78487fa81ce"]',3000000010,'http://127.0.0.1:9/acme/lib/pull/1#pullrequestreview-3000000010','CHANGES_REQUESTED',NULL);
INSERT INTO "round_review" VALUES('round-832a1c2d44c6794011f3','LIB',2,'4877ef78b7e515e0c9b6a31b3de3259e06bc0a23','main',1,1.79890173809045505527e+09,'["ae121378dcb9", "b78487fa81ce"]',3000000030,'http://127.0.0.1:9/acme/lib/pull/2#pullrequestreview-3000000030',NULL,NULL);
INSERT INTO "round_review" VALUES('round-6e5dd6c0953f6ca1bba6','LIB',3,'0964d2ff95ebd3c269e417af593c69ec207b28eb','main',1,1.79890173842381596563e+09,'[]',3000000050,'http://127.0.0.1:9/acme/lib/pull/3#pullrequestreview-3000000050','APPROVED',NULL);
INSERT INTO "round_review" VALUES('round-321e98678d31839bfaf3','OPS',1,'99e6caff86371924adb65935ecf53ee1b496ad39','main',1,1.79890173857913708687e+09,'[]',3000000065,'http://127.0.0.1:9/acme/ops/pull/1#pullrequestreview-3000000065',NULL,NULL);
INSERT INTO "round_review" VALUES('round-a016ebc21ceda68cf4cb','WEB',2,'60a78bb8896c4de8f49ed1989d70a02f18b16d47','main',1,1.79890173874997591971e+09,'["agent-271bb8da405faa", "agent-b4e776c2528a51"]',3000000080,'http://127.0.0.1:9/acme/web/pull/2#pullrequestreview-3000000080','CHANGES_REQUESTED',NULL);
INSERT INTO "round_review" VALUES('round-1fe1fddc4d309546750d','WEB',3,'856648074dfcf2c6ec1757326e13129d152e9487','main',1,1.79890173894010090829e+09,'["agent-440f87a51a2e0d"]',3000000100,'http://127.0.0.1:9/acme/web/pull/3#pullrequestreview-3000000100','CHANGES_REQUESTED',NULL);
INSERT INTO "round_review" VALUES('round-308e48dd43821c93e0e1','WEB',4,'b4e2bf488f38db105692290527fd4e913dce3ed1','main',1,1.79890173963827705388e+09,'["agent-e6c1a0b51a2e0d"]',3000000117,'http://127.0.0.1:9/acme/web/pull/4#pullrequestreview-3000000117',NULL,NULL);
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
CREATE TABLE signing_key (
	purpose VARCHAR NOT NULL, 
	secret VARCHAR NOT NULL, 
	CONSTRAINT pk_signing_key PRIMARY KEY (purpose)
);
CREATE INDEX ix_inbox_at ON inbox (at);
CREATE INDEX ix_outbox_epoch_due_at ON outbox (epoch, due_at);
CREATE INDEX ix_outbox_timer ON outbox (timer);
CREATE INDEX ix_job_due_at ON job (due_at);
CREATE INDEX ix_job_lease_until ON job (lease_until);
CREATE INDEX ix_job_queue ON job (queue);
CREATE INDEX ix_pull_request_project_open ON pull_request (project, open);
CREATE INDEX ix_pull_request_project_sha ON pull_request (project, sha);
CREATE INDEX ix_repository_id ON repository (id);
CREATE INDEX ix_round_review_project_number ON round_review (project, number);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('job',59);
COMMIT;
