const GRAMMAR = `
  a about after again all already also an and another any are as at be because been before being below between both but by
  can cannot could did do does each either else few fewer first for from had has have here how however if in instead into is it its
  just least less may might more most must new next no none nor not nothing now of off on once one only or other our out
  over own per please re s same should since so some something still such t than that the their them then there these they
  this those through to too under unless until up us via was we were when where whether which while will with within without
  would yet you your`;

const VERBS = `
  accept accepted add added allow allowed appear apply call called change check choose configure configured contact contain
  continue create created denied deprecated disable disabled enable enabled ensure exceed exceeded exceeds exist exists
  expect expected expired fail failed find flagged follow forbidden found generate get given go got include increase learn
  make manage match matching need needed needs pass permitted propagate provide provided purchase raise reached read receive
  received recognized reduce refused regain rejected rejects remove renew request requested require required requires reset
  resets retry returned review see seen select send sent set sign specified specify start support supported supports
  suspended take try update upgrade use used using verified verify visit wait`;

const NOUNS = `
  access account admin administrator amount anthropic api argument array balance beta billing block blocks body budget cap
  claude code com configuration console content context countries country credentials credit credits dashboard data day
  details docs documentation endpoint endpoints error errors feature field flag format function functions gateway google
  header help hour http https id ids image information input inputs issue item items json key keys length limit limits list
  location maximum memory message messages method minimum minute minutes mode model models month name number object openai
  option order org organization output parameter parameters pattern payload payment permission permissions plan plans
  platform policy project prompt properties property provider quota rate reason region regions requests resource response
  result retention role route rule schema seconds server service setting settings size status stream string subscription
  system team template terms territories territory text tier time token tokens tool tools type url usage user utc value
  version workspace`;

const QUALITIES = `
  active additional auto automatically available bad correct current currently custom daily default different empty enough
  extra free full high higher immediately incorrect insufficient internal invalid large later long longer low malformed many
  max missing monthly paid temporarily total unable unauthorized unavailable unexpected unique unknown unrecognized
  unsupported valid wrong`;

/** Words that providers' errors are made of. Alone they give nothing away, and an error without them cannot be read. */
export const ERROR_WORDS: ReadonlySet<string> = new Set(
  [GRAMMAR, VERBS, NOUNS, QUALITIES].join('').trim().split(/\s+/),
);
