"""Kinds of words that make a sentence more or less worth remembering, in English and Chinese.

The lists are everyday vocabulary, grouped by meaning and not drawn from any chat; a weight is log-odds. Other
languages are judged by digits, names and rarity alone.
"""

from typing import NamedTuple


class WordClass(NamedTuple):
    weight: float
    english: str  # Matched by stem.
    chinese: str  # Matched anywhere, longest first.


NUMBERS = WordClass(
    0.7,
    """two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million dozen third
    fourth fifth sixth seventh eighth ninth tenth""",
    "二 三 四 五 六 七 八 九 十 百 千 万 零",
)
TIMES = WordClass(
    0.4,
    """yesterday tomorrow ago last next recently week weekend month year since deadline birthday anniversary monday
    tuesday wednesday thursday friday saturday sunday spring summer autumn winter midnight noon childhood""",
    """年 月 岁 星期 礼拜 昨天 昨晚 前天 明天 后天 当初 从前 以前 原先 原本 本来 小时候 生日 期限 截止 之前 以后
    从此 每""",
)
KIN = WordClass(
    0.5,
    """mother father mom mum dad parent sister brother sibling son daughter wife husband aunt uncle cousin niece
    nephew grandmother grandfather grandma grandpa granny family fiance girlfriend boyfriend widow twin kid child
    baby teacher mentor apprentice partner pet dog cat""",
    """父 母 爹 娘 爸 妈 哥 弟 姐 妹 儿子 女儿 闺女 丈夫 妻 媳妇 爷爷 奶奶 外公 外婆 祖 舅 姑 姨 侄 孙 师父 师傅
    徒弟 老家""",
)
NAMING = WordClass(
    0.7,
    "name named called nickname title known password code signal",
    "叫 名 姓 外号 称为 唤作 暗号 密码 口令 代号 记号",
)
BONDS = WordClass(
    0.35,
    """promise swear vow oath owe debt pay price cost fee wage loan borrow lend deal agree contract bargain rule law
    forbid must never always unless condition reward bet plan decide""",
    """答应 保证 发誓 约定 说好 欠 债 赔 付 价 钱 借 租 契 合同 规矩 规定 条件 必须 不许 不准 不能 只有 只要 除非 罚
    赌 打算 决定""",
)
SECRETS = WordClass(
    0.2,
    """secret truth actually confess admit lie hide reveal discover real afraid fear allergic hate favorite
    favourite dream wish because reason""",
    "秘密 其实 原来 真相 瞒 骗 藏 发现 承认 竟 害怕 最 过敏 讨厌 喜欢 因为 为了",
)
CHANGES = WordClass(
    0.4,
    """give gift buy sell steal lose find win die dead kill murder born marry divorce join quit hire adopt move
    start finish build make break wound injure sick poison cure arrest escape betray become change instead new first
    inherit belong own keep send leave bring work job study learn visit write""",
    """送 给 买 卖 偷 丢 找到 赢 死 去世 杀 出生 嫁 娶 加入 辞 搬 做 坏 断 伤 病 毒 药 治 抓 逃 改 换 成了 新 留 带
    寄 交 学 写 刻 用 掏出 摸出 取出 拿出""",
)
PARTICULARS = WordClass(
    0.3,
    """red orange yellow green blue purple violet pink brown black white grey gray gold silver copper brass bronze
    iron steel tin wood wooden oak glass stone bone leather silk wool paper north south east west left inside under
    behind""",
    "红 黄 绿 蓝 紫 青 黑 白 金 银 铜 铁 木 玉 石 纸 布 皮 东边 南 西边 北 左 右 底下 里头 枚 张 颗 根 块 封 瓶 斤",
)
GESTURES = WordClass(
    -0.4,
    """smile grin smirk laugh chuckle giggle snort sigh nod shrug frown scowl blink wink glance gaze stare look
    watch peer squint lean tilt turn shift pause hesitate murmur mutter whisper breath breathe exhale swallow blush
    flush tremble shiver twitch eye eyebrow brow lip mouth cheek chin jaw throat shoulder face head hair finger hand
    arm expression voice tone moment slowly softly gently quietly slightly faintly briefly finally suddenly stand
    sit step walk rub tap fold straighten settle seem say""",
    """笑 叹 点头 点了点 摇头 摇了摇 抬头 低头 抬起 抬眼 垂 皱 眉 眼 目光 视线 瞥 瞪 望 盯 看 嘴角 唇 脸 肩 下巴
    指尖 手指 声音 嗓 语气 神色 神情 表情 呼吸 口气 转身 转过 回头 站 坐 靠 伸手 顿了 愣 怔 沉默 片刻 半晌 一会 轻轻
    缓缓 慢慢 微微 忽然 终于 似乎 一下 一声 几分 起来 说着""",
)
SCENERY = WordClass(
    -0.35,
    """sun sunlight moon moonlight sky cloud wind breeze rain mist fog air light glow shadow dark darkness silence
    quiet sound noise smell scent warm cold dust horizon distance somewhere flicker shimmer gleam drift hum echo""",
    "阳光 月光 天色 天边 云 风 雨 雾 空气 光 影 暮色 夜色 静 响 气味 远处 窗外 四周 尘 晃 飘",
)
PLEASANTRIES = WordClass(
    -0.3,
    """thanks thank please sorry welcome glad great good nice cool awesome amazing wonderful lovely beautiful fantastic
    congrats congratulations haha lol bye cheers luck proud appreciate fun""",
    "谢谢 多谢 抱歉 对不起 没事 哈哈 放心",
)
FILLERS = WordClass(
    -0.3,
    "sure totally definitely absolutely hope fine right maybe guess suppose mean know think feel come go see",
    "好了 好吧 行了 算了 走吧 当然 也许 大概 觉得 知道 什么 怎么",
)
LIKENESSES = WordClass(
    -0.5,
    "like though",
    "像 仿佛 好似 似的 如同 一般 一样",
)

WORD_CLASSES = (
    NUMBERS, TIMES, KIN, NAMING, BONDS, SECRETS, CHANGES, PARTICULARS, GESTURES, SCENERY, PLEASANTRIES, FILLERS,
    LIKENESSES,
)  # fmt: skip
