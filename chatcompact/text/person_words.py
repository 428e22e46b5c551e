"""The words that prose uses for people and places, in English and Chinese: everyday vocabulary, from no chat."""

from typing import Literal

Gender = Literal["he", "she", ""]


def _by_gender(*, he: str, she: str, either: str) -> dict[str, Gender]:
    genders: dict[Gender, str] = {"he": he, "she": she, "": either}
    return {word: gender for gender, words in genders.items() for word in words.split()}


def any_of(words: str) -> str:
    """A pattern for any of some words, the longest first."""
    return "|".join(sorted(words.split(), key=len, reverse=True))


SAYS = any_of(
    """says said asks asked replies replied adds added answers answered whispers whispered murmurs murmured mutters
    muttered shouts shouted calls called cries cried snaps snapped growls growled demands demanded explains explained
    continues continued admits admitted agrees agreed announces announced declares declared remarks remarked observes
    observed repeats repeated insists insisted exclaims exclaimed yells yelled bellows bellowed tells told"""
)
GESTURES = any_of(
    """nods nodded frowns frowned smiles smiled grins grinned shrugs shrugged laughs laughed chuckles chuckled snorts
    snorted scowls scowled winces winced glances glanced stares stared squints squinted hesitates hesitated blushes
    blushed smirks smirked giggles giggled kneels knelt grunts grunted"""
)

# Those that go before a name: "Captain Rusk".
TITLES = _by_gender(
    he="Mr Mister Sir Lord King Prince Duke Count Baron Emperor Father Brother Uncle Grandpa Monsieur Herr",
    she="""Mrs Ms Miss Madam Madame Lady Dame Queen Princess Duchess Countess Baroness Empress Mother Sister Aunt Auntie
    Granny Grandma Widow Mistress Frau""",
    either="""Dr Doctor Professor Captain Commander Admiral General Colonel Major Lieutenant Sergeant Corporal Officer
    Inspector Detective Constable Sheriff Deputy Marshal Agent Judge Justice Mayor Governor Senator Chief Master Elder
    Nurse Reverend Bishop Coach Director Warden Headmaster Headmistress Old""",
)
# Those that go after a Chinese surname: 赵掌柜.
HAN_TITLES = _by_gender(
    he="先生 公子 少爷 老爷子 老爷 大爷 老伯 大哥 大叔 师兄 师弟 师叔 学长 王爷 爷爷 叔叔 爷 叔 哥 兄",
    she="""小姐 姑娘 夫人 老夫人 太太 老太太 女士 大娘 大妈 大姐 阿姨 奶奶 婆婆 嬷嬷 师姐 师妹 学姐 娘子 老板娘
    婶 姨 姐 嫂 娘 姑 婆 妈""",
    either="""老板 掌柜 管事 管家 大夫 医生 老师 教授 师傅 大人 将军 长老 掌门 道长 捕头 镖头 探长 警官 队长 船长 舰长
    团长 站长 会长 东家 校长 院长 局长 村长 主任 经理 博士 同学 前辈""",
)
# What someone is. "The doctor" tells a reader who speaks, as a name does.
ROLES = _by_gender(
    he="""king prince duke baron emperor priest monk butler waiter landlord footman fireman ferryman headman
    和尚 皇帝 国王 老爷子 老先生 书生""",
    she="""queen princess duchess countess baroness empress priestess nun maid waitress hostess landlady widow witch
    barmaid housekeeper headwoman 老板娘 老太太 老夫人 阿婆 婆婆 大娘 丫鬟 侍女 女仆 公主 女王 皇后""",
    either="""captain commander admiral general colonel lieutenant sergeant officer inspector detective constable
    sheriff judge magistrate mayor governor chief doctor surgeon medic nurse healer professor teacher librarian clerk
    secretary manager director steward porter driver pilot engineer mechanic conductor guard sentry soldier knight
    innkeeper bartender barkeep cook chef baker merchant trader shopkeeper smith blacksmith farmer hunter sailor
    wizard mage bard messenger servant apprentice lawyer reporter receptionist
    掌柜 老板 管事 管家 大夫 郎中 医生 护士 老师 教授 将军 长老 掌门 道士 捕头 探长 警官 警察 队长 船长 舰长 团长 校长
    村长 经理 司机 伙计 小二 店员 侍卫 守卫 士兵 船夫 车夫 铁匠 商人 师父""",
)
# Words for a person that do not tell which.
STRANGERS = _by_gender(
    he="""man boy lad fellow gentleman youth father brother son husband uncle grandfather dad boyfriend
    男人 男子 男孩 男生 汉子 大汉 老头 老汉 老者 大爷 少年 青年 小伙 小子 后生
    胖子 瘦子 中年人 父亲 先生 爸爸 哥哥 弟弟 儿子 丈夫""",
    she="""woman girl lady lass crone mother sister daughter wife aunt grandmother mom mum girlfriend
    女人 女子 女孩 女生 妇人 姑娘 少女 丫头 老妇 大妈 母亲 夫人 小姐 妈妈 姐姐 妹妹 女儿 妻子""",
    either="""child kid stranger figure voice person newcomer visitor customer passenger owner leader elder student twin
    friend companion 朋友 同伴 手下 有人 那人 来人 此人 对方 孩子 老人 年轻人 客人 为首的 领头的""",
)
# What a card is called when it tells the story and is nobody in it.
NARRATORS = frozenset(
    """the and & narrator storyteller story stories tale tales chronicles saga gm dm game dungeon rpg roleplay simulator
    sim adventure quest world scenario system table""".split()
)
HAN_NARRATORS = "旁白 说书 叙述 讲述 主持 系统 世界 模拟 游戏 冒险 故事 物语 之 、 与"

SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢姜崔钟"
    "谭陆汪范金石廖贾夏韦傅方白邹孟熊秦邱江尹薛闫阎段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤常温康施文牛樊葛邢安齐"
    "易乔伍庞颜倪庄聂章鲁岳翟殷詹申欧耿关兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕单季裴霍涂苗谷盛曲翁冉骆蓝路游辛靳管柴"
    "蒙鲍华楚慕萧屠仇闵岑卫邬祁狄容洛闻晏秋卓蔺池巫沐墨云花燕冷司诸戚褚窦苑费廉滕郎穆湛项阚喻柏蒲房裘解宗宣郁荣荀惠甄"
    "封储井焉栾厉景叶索赖桑濮寿尤佟瞿连习艾鱼古戈庾衡步耿匡寇敖简饶沙鞠查荆竺权益桓岑卞刁虞支缪应奚"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓馮鄧蔣葉蘇呂盧鍾譚陸賈韋鄒龍賀顧龔萬錢嚴湯溫齊喬龐顏莊聶魯歐關蘭紀蕭"
)
# Characters that parents choose for a given name.
GIVEN_NAMES = _by_gender(
    he=" ".join("伟强刚勇军峰磊涛斌鹏辉杰浩俊龙虎彪豪雄毅铁钢柱栋国邦忠义德福贵富禄魁奎震霆坤乾昊伯仲兴旺顺昌盛鸿翔"),
    she=" ".join("芳娟婷娜丽莉艳秀兰梅莲菊桃杏荷蓉芝萍薇蕊芸茜莹琳瑶琪珍珠玲璇婉姝妍嫣媛娇娥淑慧雅倩霞燕莺香翠蝶姬妮"),
    either=" ".join(
        "文明华平安宁清远云小晓思志永立成新元正春夏秋冬雨雪霜月星辰阳光晨曦海江河川山林松柏竹青白金玉宝凤鹤飞"
        "嘉佳欣怡乐静若如亦之言语书诗景轩宇泽涵然逸凡瑞祥庆长世家守有万年生良仁礼信承振建学一三四九南北儿"
    ),
)

PLACES = frozenset(
    """street road lane avenue square bridge gate hall house manor castle tower keep inn tavern hotel academy school
    college university church temple abbey station harbour harbor quay bay port river lake sea island isle mountain
    mountains hill hills pass valley forest wood woods falls creek ranch farm mill town city village kingdom empire
    company guild bank club day""".split()
)
